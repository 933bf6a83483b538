package ndnet

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/ndnet"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// eachWithTCP runs test on listeners that take TCP too: on the target's address, and on all.
func eachWithTCP(t *testing.T, test func(t *testing.T, on target, l net.Listener, address string)) {
	eachTransport(t, func(t *testing.T, on target) {
		for _, local := range []string{on.anyPort(), ":0"} {
			l := listenWithTCP(t, "", local)
			test(t, on, l, net.JoinHostPort(on.Address.String(), portOf(l)))
			l.Close()
		}
	})
}

func listenWithTCP(t *testing.T, provider, address string) net.Listener {
	t.Helper()
	l := created((&ndnet.ListenConfig{Provider: provider, AcceptTCP: true}).Listen(t.Context(), "tcp", address))(t)
	t.Cleanup(func() { l.Close() })
	return l
}

func dialTCP(t *testing.T, address string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	return guard(t, conn, err)
}

// serverProvider is what carries the server's end for a client of the target.
func (on target) serverProvider() string {
	if on.Transport == fixture.DeviceIWARP { // which would need the TCP port
		return "iwarp"
	}
	return on.Provider
}

// serveProvider tells each client what carries it, before or after the client's first line.
func serveProvider(l net.Listener, speakFirst bool) {
	for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
		go func() {
			defer conn.Close()
			if !speakFirst {
				_, _ = bufio.NewReader(conn).ReadString('\n')
			}
			fmt.Fprint(conn, ndnet.ProviderOf(conn))
		}()
	}
}

func readAll(t *testing.T, conn net.Conn) string {
	t.Helper()
	return string(created(io.ReadAll(conn))(t))
}

func TestOnePortServesTCPToo(t *testing.T) {
	eachWithTCP(t, func(t *testing.T, on target, l net.Listener, address string) {
		go serveProvider(l, false)
		before := ndnet.ReadStats().AcceptedTCP
		for want, conn := range map[string]net.Conn{"tcp": dialTCP(t, address), on.serverProvider(): on.dial(t, address)} {
			write(t, conn, []byte("hello\n"))
			fixture.Equal(t, "the server's provider", readAll(t, conn), want)
		}
		fixture.Equal(t, "the count of TCP clients", ndnet.ReadStats().AcceptedTCP-before, 1)
	})
}

func TestServerSpeaksFirstToBothKinds(t *testing.T) {
	eachWithTCP(t, func(t *testing.T, on target, l net.Listener, address string) {
		go serveProvider(l, true)
		fixture.Equal(t, "the greeting", readAll(t, dialTCP(t, address)), "tcp")
		conn := on.dial(t, address)
		fixture.Equal(t, "the greeting", readAll(t, conn), on.serverProvider())
		fixture.Equal(t, "the client's provider", ndnet.ProviderOf(tls.Client(conn, nil)), on.Provider)
	})
}

func TestHealthProbes(t *testing.T) {
	eachWithTCP(t, func(t *testing.T, on target, l net.Listener, address string) {
		server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "well") })}
		defer server.Close()
		go server.Serve(l) //nolint:errcheck // it ends with Close

		// More than the listener has places, which they must give back.
		for i := range 400 {
			probe := dialTCP(t, address).(*net.TCPConn)
			fixture.Must(t, errors.Join(probe.SetLinger(i%2-1), probe.Close())) // every other one is a reset
		}
		for _, dial := range []dialFunc{new(net.Dialer).DialContext, on.dialer().DialContext} {
			client := http.Client{Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}, Timeout: fixture.Patience}
			response := created(client.Get("http://" + address))(t)
			fixture.Equal(t, "the page", string(created(io.ReadAll(response.Body))(t)), "well")
			response.Body.Close()
		}
	})
}

// eachSocket runs test on a TCP port that iwarp shares, and on one that it may not.
func eachSocket(t *testing.T, test func(t *testing.T, l net.Listener)) {
	eachSoftware(t, func(t *testing.T, provider string) { test(t, listenWithTCP(t, provider, "127.0.0.1:0")) })
}

func TestTCPClientLosesNoByte(t *testing.T) {
	eachSocket(t, func(t *testing.T, l net.Listener) {
		for _, text := range []string{"", "M", "MPA ID Req Fram", "MPA ID Req Fram!", "MAIL FROM:<a@example.com>", string(noise(1, 50_000))} {
			client := dialTCP(t, l.Addr().String())
			write(t, client, []byte(text))
			server := accept(t, l) // while the client waits for an answer
			fixture.Must(t, closeWrite(client))
			var got strings.Builder
			created(io.Copy(&got, server))(t)
			fixture.Equal(t, "the stream", got.String(), text)
		}
	})
}

func TestSilentTCPClientKeepsDeadlines(t *testing.T) {
	eachSocket(t, func(t *testing.T, l net.Listener) {
		client, server := dialTCP(t, l.Addr().String()), accept(t, l)
		fixture.Must(t, server.SetReadDeadline(time.Now().Add(time.Millisecond)))
		if _, err := server.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) || !os.IsTimeout(err) {
			t.Errorf("got %v, want a timeout", err)
		}
		fixture.Must(t, server.SetReadDeadline(time.Time{}))
		wantPeers(t, client, server)
		fixture.Must(t, closeWrite(server))
		fixture.Equal(t, "the stream", readAll(t, client), "")
	})
}

// delayFirst relays connections to l, and holds back the bytes of the first until proceed is closed.
func delayFirst(t *testing.T, l net.Listener, proceed <-chan struct{}) string {
	relay := created(net.Listen("tcp", "127.0.0.1:0"))(t)
	t.Cleanup(func() { relay.Close() })
	go func() {
		for near, err := relay.Accept(); err == nil; near, err = relay.Accept() {
			far, err := net.Dial("tcp", l.Addr().String())
			if err != nil {
				near.Close()
				return
			}
			go func() {
				defer near.Close()
				forward(near, far)
			}()
			go func() {
				defer far.Close()
				<-proceed
				forward(far, near)
			}()
		}
	}()
	return relay.Addr().String()
}

func TestLateIWARPClientStillConnects(t *testing.T) {
	for name, speakFirst := range map[string]bool{"client-first": false, "server-first": true} {
		t.Run(name, func(t *testing.T) {
			fixture.CheckLeaks(t)
			l, proceed := listenWithTCP(t, "", "127.0.0.1:0"), make(chan struct{})
			address := delayFirst(t, l, proceed)
			var client net.Conn
			dialed := fixture.Go(t, func() (err error) {
				client, err = (&ndnet.Dialer{Provider: "iwarp"}).DialContext(fixture.Context(t), "tcp", address)
				return err
			})
			mistaken := accept(t, l)
			if speakFirst {
				write(t, mistaken, []byte("220 welcome\r\n"))
			}
			close(proceed)
			fixture.Equal(t, "what the program reads of the late client", readAll(t, mistaken), "")
			go serveEcho(l)
			fixture.Must(t, dialed())
			fixture.Must(t, echoOnce(guard(t, client, nil)))
		})
	}
}

func TestSilentClientsHoldUpNobody(t *testing.T) {
	t.Run("iwarp", func(t *testing.T) {
		fixture.CheckLeaks(t)
		on := overIWARP
		l := on.listenAt(t, ":0")
		for range 600 {
			dialTCP(t, l.Addr().String())
		}
		go serveEcho(l)
		ctx, cancel := context.WithTimeout(t.Context(), 9*time.Second) // left alone they would stay for 10
		defer cancel()
		fixture.Must(t, visit(ctx, on.dialer().DialContext, l.Addr().String()))
	})
}

func TestSimultaneousDialsOfBothKinds(t *testing.T) {
	t.Run("software", func(t *testing.T) {
		fixture.CheckLeaks(t)
		l := listenWithTCP(t, "", "127.0.0.1:0")
		go serveEcho(slowListener{l, time.Now().Add(500 * time.Millisecond)})
		var clients sync.WaitGroup
		for _, dial := range []dialFunc{new(net.Dialer).DialContext, (&ndnet.Dialer{Provider: "iwarp"}).DialContext} {
			clients.Go(func() { wantAllServed(t, 1000, dial, l.Addr().String()) })
		}
		clients.Wait()
	})
}

func TestCloseResetsTCPClientsAndFreesThePort(t *testing.T) {
	eachSocket(t, func(t *testing.T, l net.Listener) {
		silent, heard := dialTCP(t, l.Addr().String()), dialTCP(t, l.Addr().String())
		write(t, heard, []byte("hello"))
		fixture.Must(t, l.Close())
		for _, client := range []net.Conn{silent, heard} {
			if _, err := client.Read(make([]byte, 1)); err == nil || os.IsTimeout(err) {
				t.Errorf("a client that nobody accepted reads with %v", err)
			}
		}
		defer created(net.Listen("tcp", l.Addr().String()))(t).Close()
		_, err := (&ndnet.ListenConfig{AcceptTCP: true}).Listen(t.Context(), "tcp", l.Addr().String())
		wantError(t, err, "listen", syscall.EADDRINUSE, nd.SharingViolation)
	})
}

func (on target) fallbackDialer() *ndnet.Dialer {
	return &ndnet.Dialer{Provider: on.Provider, FallbackTCP: true, FallbackDelay: -1}
}

func TestIWARPDeviceCannotShareItsPort(t *testing.T) {
	testenv.NeedDevices(t)
	testenv.NeedPeer(t) // which only the guest has, whose iWARP device is Soft-iWARP
	eachOf(t, targetsThat(func(on target) bool { return on.isTransport() && on.Transport == fixture.DeviceIWARP }), func(t *testing.T, on target) {
		free := on.listen(t)
		fixture.Must(t, free.Close())
		_, err := (&ndnet.ListenConfig{Provider: "ibv", AcceptTCP: true}).Listen(t.Context(), "tcp", free.Addr().String())
		wantError(t, err, "listen", syscall.EADDRINUSE, nd.SharingViolation, "leave Provider empty")
	})
}

func TestFallbackPrefersNDNet(t *testing.T) {
	eachWithTCP(t, func(t *testing.T, on target, l net.Listener, address string) {
		conn, err := on.fallbackDialer().DialContext(fixture.Context(t), "tcp", address)
		wantPeers(t, guard(t, conn, err), accept(t, l))
		fixture.Equal(t, "the provider", ndnet.ProviderOf(conn), on.fallbackProvider(t))
	})
}

// fallbackProvider is what a dialer with FallbackTCP uses for the target.
func (on target) fallbackProvider(t *testing.T) string {
	a := created(adapter.Open(on.Address, on.Options()...))(t)
	defer a.Close()
	const softIWARP = 0x626d74 // which a plain server's answer can crash
	if created(a.Query())(t).VendorId == softIWARP {
		return "iwarp"
	}
	return on.Provider
}

func TestFallbackReachesAListenerWithoutTCP(t *testing.T) {
	eachTransport(t, func(t *testing.T, on target) {
		l := on.listen(t)
		providers := []string{on.Provider}
		if on.IsDevice() {
			providers = append(providers, "")
		}
		for _, provider := range providers {
			dialer := ndnet.Dialer{Provider: provider, FallbackTCP: true, FallbackDelay: -1}
			conn, err := dialer.DialContext(fixture.Context(t), "tcp", l.Addr().String())
			wantPeers(t, guard(t, conn, err), accept(t, l))
			fixture.Equal(t, "the provider", ndnet.ProviderOf(conn), on.fallbackProvider(t))
		}
	})
}

func TestFallbackReachesPlainServers(t *testing.T) {
	servers := map[string]func(net.Conn){
		"that echoes": func(conn net.Conn) { forward(conn, conn) },
		"that speaks first": func(conn net.Conn) {
			forward(conn, strings.NewReader(strings.Repeat("\a", 40)))
			forward(io.Discard, conn)
		},
		"that hangs up on a stranger": func(conn net.Conn) {
			if first, _ := bufio.NewReader(conn).ReadByte(); first == 7 {
				_, _ = conn.Write([]byte{7})
			}
		},
		"that waits for more": func(conn net.Conn) {
			if _, err := bufio.NewReader(conn).ReadString(7); err == nil {
				_, _ = conn.Write([]byte{7})
			}
		},
	}
	eachTransport(t, func(t *testing.T, on target) {
		for kind, serve := range servers {
			l := created(net.Listen("tcp", on.anyPort()))(t)
			defer l.Close()
			go func() {
				for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
					go func() {
						defer conn.Close()
						serve(conn)
					}()
				}
			}()
			dialer := ndnet.Dialer{Provider: on.Provider, LocalAddr: on.Address, FallbackTCP: true, FallbackDelay: 200 * time.Millisecond}
			before := ndnet.ReadStats().DialedTCP
			conn, err := dialer.DialContext(fixture.Context(t), "tcp", l.Addr().String())
			fixture.Equal(t, "the count of fallbacks", ndnet.ReadStats().DialedTCP-before, 1)
			if err := echoOnce(guard(t, conn, err)); err != nil || ndnet.ProviderOf(conn) != "tcp" {
				t.Errorf("a server %s: %v on %q", kind, err, ndnet.ProviderOf(conn))
			}
			conn.Close()
		}
	})
}

func TestFallbackLeavesTimeForTCP(t *testing.T) {
	t.Run("iwarp", func(t *testing.T) {
		silent := created(net.Listen("tcp", "127.0.0.1:0"))(t)
		defer silent.Close()
		ctx, cancel := context.WithTimeout(t.Context(), 4*time.Second)
		defer cancel()
		conn, err := (&ndnet.Dialer{Provider: "iwarp", FallbackTCP: true, FallbackDelay: time.Hour}).DialContext(ctx, "tcp", silent.Addr().String())
		fixture.Equal(t, "the provider", ndnet.ProviderOf(guard(t, conn, err)), "tcp")
	})
}

func TestFallbackFailures(t *testing.T) {
	eachTransport(t, func(t *testing.T, on target) {
		l := on.listen(t)
		fixture.Must(t, l.Close())
		_, err := on.fallbackDialer().DialContext(fixture.Context(t), "tcp", l.Addr().String())
		wantError(t, err, "dial", syscall.ECONNREFUSED, nd.ConnectionRefused, "provider "+on.fallbackProvider(t), "and then: dial tcp")

		// A listener that refuses has the last word, unless it offers TCP.
		for reason, triesTCP := range map[string]bool{"out of memory": false, "try TCP: out of memory": true} {
			server := on
			if triesTCP { // Such a listener is never an iWARP device's, and a TCP client that leaves at once can crash siw.
				server.Provider = on.serverProvider()
			}
			peer := newRawPeer(t, server)
			address := peer.listen()
			dialed := fixture.Go(t, func() error {
				conn, err := on.fallbackDialer().DialContext(fixture.Context(t), "tcp", address)
				if err == nil { // to the socket of an iWARP listener
					conn.Close()
				}
				return err
			})
			peer.awaitRequest()
			fixture.Must(t, peer.connector.Reject([]byte("ndnet: "+reason)))
			err := dialed()
			fixture.Equal(t, "TCP was tried after "+reason, err == nil || strings.Contains(err.Error(), "and then: dial tcp"), triesTCP)
		}
	})
}

func TestFallbackHidesNoWrongOption(t *testing.T) {
	l := listenWithTCP(t, "iwarp", "127.0.0.1:0")
	for phrase, dialer := range map[string]*ndnet.Dialer{
		"roce":         {FallbackTCP: true, Provider: "roce"},
		"keep-alive":   {FallbackTCP: true, Options: []adapter.Option{adapter.WithKeepAlive(-1)}},
		"MaxPoolBytes": {FallbackTCP: true, MaxPoolBytes: -1},
	} {
		_, err := dialer.DialContext(t.Context(), "tcp", l.Addr().String())
		wantError(t, err, "dial", nd.InvalidParameter, nd.InvalidParameter, phrase)
	}
}

// A journal is a log that may be read while it is written.
type journal struct {
	mu   sync.Mutex
	text strings.Builder
}

func (j *journal) Write(p []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.Write(p)
}

func (j *journal) await(t *testing.T, phrase string, count int) {
	t.Helper()
	fixture.Eventually(t, func() error {
		j.mu.Lock()
		defer j.mu.Unlock()
		if got := strings.Count(j.text.String(), phrase); got != count {
			return fmt.Errorf("%q is logged %d times, want %d:\n%s", phrase, got, count, &j.text)
		}
		return nil
	})
}

func TestOptionsReachTheAdapter(t *testing.T) {
	eachTransport(t, func(t *testing.T, on target) {
		options := func(j *journal) []adapter.Option {
			return []adapter.Option{adapter.WithProvider(on.Provider), adapter.WithLogger(slog.New(slog.NewTextHandler(j, nil)))}
		}
		var server, first, second journal
		l := created((&ndnet.ListenConfig{Options: options(&server)}).Listen(t.Context(), "tcp", ":0"))(t)
		defer l.Close()
		address := netip.AddrPortFrom(on.Address, l.Addr().(*net.TCPAddr).AddrPort().Port()).String()
		dialer := ndnet.Dialer{Options: options(&first)}
		for _, dialer := range []ndnet.Dialer{dialer, dialer, {Options: options(&second)}} {
			conn, err := dialer.DialContext(fixture.Context(t), "tcp", address)
			wantPeers(t, guard(t, conn, err), accept(t, l))
			fixture.Equal(t, "the provider", ndnet.ProviderOf(conn), on.Provider)
		}
		server.await(t, "connection established", 3)
		first.await(t, "connection established", 2)
		first.await(t, "adapter opened", 1)
		second.await(t, "connection established", 1)
	})
}
