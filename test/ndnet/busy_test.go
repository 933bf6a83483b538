package ndnet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// backlog is how many connections a listener makes ahead of Accept.
const backlog = 128

// forward copies a stream, whose ends notice what is missing. It hides that they may
// be TCP, since splice would keep pipes open that pass for leaks.
func forward(to io.Writer, from io.Reader) {
	_, _ = io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, make([]byte, 512))
}

func serveEcho(l net.Listener) {
	for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
		go func() {
			defer conn.Close()
			forward(conn, conn)
		}()
	}
}

// echoOnce has a byte come back on conn.
func echoOnce(conn net.Conn) error {
	got := make([]byte, 1)
	err := conn.SetDeadline(time.Now().Add(fixture.Patience))
	if err == nil {
		_, err = conn.Write([]byte{7})
	}
	if err == nil {
		_, err = io.ReadFull(conn, got)
	}
	if err == nil && got[0] != 7 {
		err = fmt.Errorf("%d came back for 7", got[0])
	}
	return err
}

type dialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// visit dials an echo server, tries it and leaves.
func visit(ctx context.Context, dial dialFunc, address string) error {
	conn, err := dial(ctx, "tcp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := echoOnce(conn); err != nil {
		return fmt.Errorf("after a successful dial: %w", err)
	}
	return nil
}

// wantAllServed has so many clients visit an echo server at once.
func wantAllServed(t *testing.T, clients int, dial dialFunc, address string) {
	t.Helper()
	ctx, outcomes := fixture.Context(t), make(chan error)
	for range clients {
		go func() { outcomes <- visit(ctx, dial, address) }()
	}
	var failures []error
	for range clients {
		if err := <-outcomes; err != nil {
			failures = append(failures, err)
		}
	}
	if len(failures) > 0 {
		t.Errorf("%d of %d clients failed, such as:\n%v", len(failures), clients, errors.Join(failures[:min(len(failures), 3)]...))
	}
}

// A slowListener begins late, and then takes its time.
type slowListener struct {
	net.Listener
	begin time.Time
}

func (l slowListener) Accept() (net.Conn, error) {
	time.Sleep(max(time.Until(l.begin), 50*time.Microsecond))
	return l.Listener.Accept()
}

func TestSimultaneousDialsAllSucceed(t *testing.T) {
	eachTransport(t, func(t *testing.T, on target) {
		clients, pause, addresses := 2000, 500*time.Millisecond, []string{on.anyPort(), ":0"}
		if on.IsDevice() || testing.Short() { // connecting is slow under emulation
			clients, addresses = backlog+20, addresses[:1]
		}
		if on.Transport == fixture.DeviceIWARP {
			pause = 15 * time.Second // longer than siw waits for an answer
		}
		for _, address := range addresses {
			l := on.listenAt(t, address)
			go serveEcho(slowListener{l, time.Now().Add(pause)})
			wantAllServed(t, clients, on.dialer().DialContext, net.JoinHostPort(on.Address.String(), portOf(l)))
		}
	})
}
