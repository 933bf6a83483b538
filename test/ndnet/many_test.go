package ndnet

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/ndnet"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestHTTPOverTLS(t *testing.T) {
	for _, protocol := range []string{"HTTP/1.1", "HTTP/2.0"} {
		t.Run(protocol[:4]+protocol[5:], func(t *testing.T) {
			eachPath(t, func(t *testing.T, on target) { testHTTP(t, on, protocol) })
		})
	}
}

func testHTTP(t *testing.T, on target, protocol string) {
	clients := 64
	if on.IsDevice() || cpu.Race {
		clients = 8 // an emulator and the race detector take long over each TLS handshake
	}
	arrived, allHere := make(chan struct{}, clients), make(chan struct{})
	server := &httptest.Server{Listener: on.listen(t), EnableHTTP2: protocol == "HTTP/2.0", Config: &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body) // the client notices what is missing
			if len(body) == 0 {           // each client's first request waits for all the others
				arrived <- struct{}{}
				select {
				case <-allHere:
				case <-r.Context().Done():
				}
			}
			_, _ = w.Write(body)
		}),
	}}
	server.StartTLS()
	defer server.Close()

	done := make(chan error, clients)
	for i := range clients {
		transport := server.Client().Transport.(*http.Transport).Clone() // a connection for each
		transport.DialContext = on.dialer().DialContext
		transport.TLSClientConfig.ServerName = "example.com" // in the test certificate, as no device's address is
		client := &http.Client{Transport: transport, Timeout: 3 * fixture.Patience}
		go func() {
			var err error
			for _, size := range []int{0, 1, 3000 + i, 70_000 + i} {
				err = errors.Join(err, postEcho(client, server.URL, protocol, noise(byte(i), size)))
			}
			client.CloseIdleConnections()
			done <- err
		}()
		// They connect in turn, because net/http allows a new HTTP/2 client two
		// seconds, which 64 handshakes at once can exceed on a slow machine.
		select {
		case <-arrived:
		case err := <-done:
			close(allHere)
			t.Fatalf("a client ended before all had begun: %v", err)
		}
	}
	close(allHere)
	for range clients {
		if err := <-done; err != nil {
			t.Error(err)
		}
	}
}

func postEcho(client *http.Client, url, protocol string, body []byte) error {
	response, err := client.Post(url, "application/octet-stream", bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	got, err := io.ReadAll(response.Body)
	if err == nil && (response.Proto != protocol || response.TLS == nil || !bytes.Equal(got, body)) {
		err = fmt.Errorf("sent %d bytes over %s, and %d other ones came back over %s", len(body), protocol, len(got), response.Proto)
	}
	return err
}

func liveHeap() int {
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return int(memory.HeapAlloc)
}

func TestIdleConnectionsAreCheapAndStillWork(t *testing.T) {
	eachPath(t, func(t *testing.T, on target) {
		const bytesPerEnd = 64 << 10
		pairs := 300 // more ends than one completion queue holds
		if on.IsDevice() {
			pairs = 40 // connecting is slow under emulation
		}
		l := on.listen(t)
		heap, goroutines := liveHeap(), runtime.NumGoroutine()
		var clients, servers []net.Conn
		for range pairs {
			clients, servers = append(clients, on.dial(t, l.Addr().String())), append(servers, accept(t, l))
		}
		if used := (liveHeap() - heap) / (2 * pairs); used > bytesPerEnd {
			t.Errorf("an idle end takes %d bytes, want at most %d", used, bytesPerEnd)
		}
		fixture.Eventually(t, func() error {
			if more := runtime.NumGoroutine() - goroutines; more > pairs/4 {
				return fmt.Errorf("%d idle connections take %d goroutines", pairs, more)
			}
			return nil
		})

		for _, conn := range slices.Concat(clients, servers) {
			fixture.Must(t, conn.SetDeadline(time.Now().Add(fixture.Patience)))
		}
		done := make(chan error, pairs)
		for _, server := range servers {
			go func() {
				_, err := io.CopyN(server, server, 1)
				done <- err
			}()
		}
		for i, client := range clients {
			got := make([]byte, 1)
			write(t, client, []byte{byte(i)})
			_, err := client.Read(got)
			fixture.Must(t, errors.Join(err, <-done))
			fixture.Equal(t, "the echo", got[0], byte(i))
		}
	})
}

func TestIdleConnectionOutlivesItsProbes(t *testing.T) {
	eachOf(t, targetsThat(func(on target) bool { return on.Transport == fixture.ProviderDLL || on.isTransport() && on.IsDevice() }), func(t *testing.T, on target) {
		on.dialing = []adapter.Option{adapter.WithKeepAlive(40 * time.Millisecond)}
		on.listening = on.dialing
		client, server := on.pipe(t)
		fixture.Eventually(t, func() error {
			if stats, _ := ndnet.StatsOf(client); stats.QueuePair.Initiator.Finished < 4 {
				return fmt.Errorf("too few probes: %+v", stats)
			}
			return nil
		})
		wantPeers(t, client, server)
		wantPeers(t, server, client)
	})
}
