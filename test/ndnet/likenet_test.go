package ndnet

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http/httptest"
	"os"
	"runtime"
	"runtime/pprof"
	"strings"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// These tests are of what programs rely on, because a TCP connection does it.

// The server writes its session ticket after the client has left.
func TestTLSServerReadsFromAClientThatHasClosed(t *testing.T) {
	source := httptest.NewTLSServer(nil)
	source.Close()
	certificates := source.TLS.Certificates
	eachBesideTCP(t, func(t *testing.T, on target) {
		near, far := on.pipe(t)
		left := make(chan error, 1)
		go func() {
			client := tls.Client(near, &tls.Config{
				MinVersion: tls.VersionTLS13, Certificates: certificates, InsecureSkipVerify: true, //nolint:gosec // the test's own server
				ClientSessionCache: tls.NewLRUClientSessionCache(1),
			})
			_, err := io.WriteString(client, "a line\n")
			left <- errors.Join(err, client.Close())
		}()
		server := tls.Server(far, &tls.Config{
			Certificates: certificates, ClientAuth: tls.RequireAnyClientCert,
			VerifyConnection: func(tls.ConnectionState) error {
				defer time.Sleep(20 * time.Millisecond) // for the news of the Close
				return <-left
			},
		})
		fixture.Equal(t, "the line", created(bufio.NewReader(server).ReadString('\n'))(t), "a line\n")
	})
}

func TestFirstWriteAfterThePeersCloseSucceeds(t *testing.T) {
	eachBesideTCP(t, func(t *testing.T, on target) {
		client, server := on.pipe(t)
		fixture.Must(t, client.Close())
		fixture.Equal(t, "the stream", readAll(t, server), "")
		write(t, server, []byte("too late"))
		fixture.Eventually(t, func() error {
			if _, err := server.Write([]byte("later still")); err == nil {
				return errors.New("Writes go on succeeding")
			}
			return nil
		})
	})
}

func TestDeadlinesAndEmptyCalls(t *testing.T) {
	eachBesideTCP(t, func(t *testing.T, on target) {
		client, server := on.pipe(t)
		got := make([]byte, 10)
		write(t, client, nil)
		if runtime.GOOS != "windows" || !on.isTCP() { // where it waits for bytes
			fixture.Equal(t, "an empty Read", created(server.Read(nil))(t), 0)
		}

		write(t, client, []byte("ab"))
		fixture.Equal(t, "the first Read", created(server.Read(got[:1]))(t), 1)
		fixture.Must(t, server.SetReadDeadline(time.Unix(1, 0))) // as net/http ends a Read
		if n, err := server.Read(got); n != 0 || !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("with a byte unread, a late Read returned %d, %v", n, err)
		}
		write(t, server, []byte("the other direction"))

		fixture.Must(t, server.SetReadDeadline(time.Now().AddDate(1000, 0, 0))) // beyond a time.Duration
		fixture.Equal(t, "the next Read", string(got[:created(server.Read(got))(t)]), "b")
		read := fixture.Go(t, func() error {
			_, err := server.Read(got)
			return err
		})
		fixture.Must(t, server.SetReadDeadline(time.Now().Add(time.Millisecond)))
		if err := read(); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("a Read that was under way returned %v", err)
		}
	})
}

// Windows drops what is unread, and leaves a blocked Read alone.
func TestCloseRead(t *testing.T) {
	eachBesideTCP(t, func(t *testing.T, on target) {
		client, server := on.pipe(t)
		read := func() error { return nil }
		if runtime.GOOS == "linux" || !on.isTCP() {
			read = fixture.Go(t, func() error {
				_, err := io.Copy(io.Discard, server)
				return err
			})
		}
		fixture.Must(t, errors.Join(server.(interface{ CloseRead() error }).CloseRead(), read()))
		fixture.Must(t, transfer(server, client, []byte("the other direction")))
	})
}

func TestForgottenConnectionIsClosed(t *testing.T) {
	eachBesideTCP(t, func(t *testing.T, on target) {
		l := on.listen(t)
		blocked := make(chan error, 1)
		go func() {
			conn, err := on.dialContext(t.Context(), "tcp", l.Addr().String())
			if err == nil {
				_, err = conn.Read(make([]byte, 1)) // its last use, through which it must stay open
			}
			blocked <- err
		}()
		server := accept(t, l)
		for range 3 {
			time.Sleep(time.Millisecond)
			runtime.GC()
		}
		write(t, server, []byte{1})
		fixture.Must(t, <-blocked)
		fixture.Eventually(t, func() error {
			runtime.GC()
			fixture.Must(t, server.SetReadDeadline(time.Now().Add(10*time.Millisecond)))
			_, err := io.ReadAll(server)
			return err
		})
	})
}

func TestGoroutinesOfTheSDKHaveNoProfilerLabels(t *testing.T) {
	eachBesideTCP(t, func(t *testing.T, on target) {
		const label = "whoever came first"
		pprof.Do(t.Context(), pprof.Labels("request", label), func(context.Context) {
			l := on.listenAt(t, ":0")
			wantPeers(t, on.dial(t, net.JoinHostPort(on.Address.String(), portOf(l))), accept(t, l))
		})
		fixture.Eventually(t, func() error {
			var profile strings.Builder
			fixture.Must(t, pprof.Lookup("goroutine").WriteTo(&profile, 1))
			for goroutine := range strings.SplitSeq(profile.String(), "\n\n") {
				if strings.Contains(goroutine, label) && strings.Contains(goroutine, "/netdirect/") {
					return fmt.Errorf("a goroutine keeps the label:\n%s", goroutine)
				}
			}
			return nil
		})
	})
}
