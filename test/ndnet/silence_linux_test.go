package ndnet

import (
	"errors"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// wantDeathNoticed takes the address of an idle connection away.
// So nothing gets through, and neither end is told.
func wantDeathNoticed(t *testing.T, client, server net.Conn, deleteAddress string) {
	t.Helper()
	wantPeers(t, client, server)
	wantPeers(t, server, client)
	time.Sleep(300 * time.Millisecond) // until TCP has no acknowledgement left to send or to await
	configure(t, deleteAddress)
	_, err := client.Read(make([]byte, 1))
	if t.Log(err); errors.Is(err, os.ErrDeadlineExceeded) || !errors.As(err, new(syscall.Errno)) {
		t.Errorf("the Read returned %v", err)
	}
}

func TestIdleConnectionNoticesADeadHost(t *testing.T) {
	t.Parallel()
	onPlainTCP(t, func(t *testing.T, _ target) {
		on := overIWARP
		on.dialing = []adapter.Option{adapter.WithKeepAlive(2 * time.Second)}
		l, tcpListener := on.listenAt(t, plainHost+":0"), reference.listenAt(t, plainHost+":0")
		tcp := dialTCP(t, tcpListener.Addr().String()).(*net.TCPConn)
		fixture.Must(t, tcp.SetKeepAliveConfig(net.KeepAliveConfig{Enable: true, Idle: time.Second, Interval: time.Second, Count: 1}))
		wantDeathNoticed(t, on.dial(t, l.Addr().String()), accept(t, l), "address delete "+plainHost+"/32 dev lo")
		if _, err := tcp.Read(make([]byte, 1)); !errors.As(err, new(syscall.Errno)) {
			t.Errorf("TCP's Read returned %v", err)
		}
	})
}

func TestDeviceNoticesADeadHost(t *testing.T) {
	eachScratchDriver(t, func(t *testing.T, addDevice func()) {
		const retries = "/proc/sys/net/ipv4/tcp_retries2" // by which siw's socket gives up
		before := created(os.ReadFile(retries))(t)
		fixture.Must(t, os.WriteFile(retries, []byte("2"), 0))
		defer func() { fixture.Must(t, os.WriteFile(retries, before, 0)) }()

		addDevice()
		on := overIBV
		on.dialing = []adapter.Option{adapter.WithKeepAlive(200 * time.Millisecond)}
		on.listening = []adapter.Option{adapter.WithKeepAlive(0)}
		l := on.listenAt(t, scratchHost+":0")
		wantDeathNoticed(t, on.dial(t, l.Addr().String()), accept(t, l), "address delete "+scratchHost+"/25 dev scratch")
	})
}
