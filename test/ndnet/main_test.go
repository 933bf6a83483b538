package ndnet

import (
	"errors"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestMain(m *testing.M) {
	if address := os.Getenv(peerVariable); address != "" {
		runPeer(address)
	}
	os.Setenv("GORACE", "atexit_sleep_ms=0") // or else a child lives on for a second after its exit
	fixture.Main(m)
}

func (on target) anyPort() string { return netip.AddrPortFrom(on.Address, 0).String() }

func (on target) listen(t *testing.T) net.Listener {
	t.Helper()
	return on.listenAt(t, on.anyPort())
}

func (on target) listenAt(t *testing.T, address string) net.Listener {
	t.Helper()
	l, err := on.tryListen(t.Context(), address)
	fixture.Must(t, err)
	t.Cleanup(func() { l.Close() })
	return l
}

func (on target) dial(t *testing.T, address string) net.Conn {
	t.Helper()
	conn, err := on.dialContext(fixture.Context(t), "tcp", address)
	return guard(t, conn, err)
}

func accept(t *testing.T, l net.Listener) net.Conn {
	t.Helper()
	defer time.AfterFunc(fixture.Patience, func() { l.Close() }).Stop()
	conn, err := l.Accept()
	return guard(t, conn, err)
}

// guard keeps a connection from hanging or outliving the test.
func guard(t *testing.T, conn net.Conn, err error) net.Conn {
	t.Helper()
	fixture.Must(t, err)
	t.Cleanup(func() { conn.Close() })
	fixture.Must(t, conn.SetDeadline(time.Now().Add(fixture.Patience)))
	return conn
}

func (on target) pipe(t *testing.T) (client, server net.Conn) {
	t.Helper()
	l := on.listen(t)
	defer l.Close()
	return on.dial(t, l.Addr().String()), accept(t, l)
}

func write(t *testing.T, conn net.Conn, data []byte) {
	t.Helper()
	_, err := conn.Write(data)
	fixture.Must(t, err)
}

func closeWrite(conn net.Conn) error { return conn.(interface{ CloseWrite() error }).CloseWrite() }

func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

// wantError checks all three faces of an error: its type, net's cause and ND's status.
func wantError(t *testing.T, err error, op string, cause error, status nd.Status, phrases ...string) {
	t.Helper()
	if e, ok := err.(*net.OpError); !ok || e.Op != op || !errors.Is(err, cause) { //nolint:errorlint // it must not be wrapped
		t.Fatalf("got %T %v, want a *net.OpError of %q that matches %q", err, err, op, cause)
	}
	fixture.Want(t, err, status, phrases...)
}
