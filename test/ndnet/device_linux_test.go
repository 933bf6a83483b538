package ndnet

import (
	"errors"
	"net"
	"net/netip"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/ndnet"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

const scratchHost = "203.0.113.1"

func eachScratchDriver(t *testing.T, test func(t *testing.T, addDevice func())) {
	withScratchDriver(t, "rxe", test)
	withScratchDriver(t, "siw", test)
}

// withScratchDriver runs test with a link "scratch" that has an address, and whose
// other end is up. It changes the system, so it runs only in the guest, which alone
// has both devices and a peer.
func withScratchDriver(t *testing.T, driver string, test func(t *testing.T, addDevice func())) {
	testenv.NeedDevices(t)
	testenv.NeedPeer(t)
	t.Run("scratch-"+driver, func(t *testing.T) {
		configure(t, "link add scratch type veth peer name cable", "address add "+scratchHost+"/25 dev scratch", "link set scratch up", "link set cable up")
		// Before the test's own clean-up, so that its listeners must let go of the device.
		defer func() { fixture.Must(t, fixture.Go(t, exec.Command("ip", "link", "delete", "scratch").Run)()) }()
		test(t, func() { rdma(t, "link add scratch type "+driver+" netdev scratch") })
	})
}

func rdma(t *testing.T, arguments string) {
	t.Helper()
	fixture.Must(t, fixture.Go(t, exec.Command("rdma", strings.Fields(arguments)...).Run)())
}

// awaitDevice waits until an echo server's own end of a connection to host is on ibv.
func awaitDevice(t *testing.T, l net.Listener, host string) {
	t.Helper()
	fixture.Eventually(t, func() error {
		client, err := overIBV.dialer().DialContext(fixture.Context(t), "tcp", net.JoinHostPort(host, portOf(l)))
		if err != nil {
			return err
		}
		defer client.Close()
		server := accept(t, l)
		defer server.Close()
		if provider := ndnet.ProviderOf(server); provider != "ibv" {
			return errors.New("the server's end is on " + provider)
		}
		wantPeers(t, client, server)
		return nil
	})
}

func wantOthersServed(t *testing.T, l net.Listener) {
	t.Helper()
	for _, device := range testenv.Devices() {
		awaitDevice(t, l, device.String())
	}
	for _, on := range []target{byDefault, overIWARP} {
		wantPeers(t, on.dial(t, "127.0.0.1:"+portOf(l)), accept(t, l))
	}
}

func TestDeviceWithoutACable(t *testing.T) {
	eachScratchDriver(t, func(t *testing.T, addDevice func()) {
		configure(t, "link set cable down")
		addDevice()
		l := byDefault.listenAt(t, ":0")
		wantOthersServed(t, l)
		configure(t, "link set cable up")
		awaitDevice(t, l, scratchHost)
	})
}

func TestDeviceWithoutACableCanBeRemoved(t *testing.T) {
	eachScratchDriver(t, func(t *testing.T, addDevice func()) {
		configure(t, "link set cable down")
		addDevice()
		l := byDefault.listenAt(t, ":0")
		rdma(t, "link delete scratch")
		wantPeers(t, byDefault.dial(t, "127.0.0.1:"+portOf(l)), accept(t, l))
	})
}

func TestDeviceAndAddressThatComeLater(t *testing.T) {
	eachScratchDriver(t, func(t *testing.T, addDevice func()) {
		l := byDefault.listenAt(t, ":0")
		wantPeers(t, overIWARP.dial(t, scratchHost+":"+portOf(l)), accept(t, l))
		addDevice()
		awaitDevice(t, l, scratchHost)
		configure(t, "address add 203.0.113.2/25 dev scratch", "address add 203.0.113.129/25 dev cable")
		awaitDevice(t, l, "203.0.113.2")
		fixture.Eventually(t, func() error {
			conn, err := overIWARP.dialer().DialContext(fixture.Context(t), "tcp", "203.0.113.129:"+portOf(l))
			if err == nil {
				wantPeers(t, guard(t, conn, nil), accept(t, l))
			}
			return err
		})
	})
}

func TestDeviceHandsItsAddressToAnother(t *testing.T) {
	eachScratchDriver(t, func(t *testing.T, addDevice func()) {
		addDevice()
		l := overIBV.listenAt(t, ":0")
		awaitDevice(t, l, scratchHost)
		configure(t, "address delete "+scratchHost+"/25 dev scratch", "address add "+scratchHost+"/25 dev roce0")
		defer configure(t, "address delete "+scratchHost+"/25 dev roce0")
		awaitDevice(t, l, scratchHost)
	})
}

// Connections that stay open keep an adapter open, but new ones must not get it.
func TestDeviceThatTakesAnAddressGetsItsDials(t *testing.T) {
	eachScratchDriver(t, func(t *testing.T, addDevice func()) {
		t.Setenv("ND_CRC", "1") // or else two ends without a device use plain TCP, which keeps no adapter open
		l := byDefault.listenAt(t, ":0")
		go serveEcho(l)
		keepDial := func(provider string) {
			t.Helper()
			fixture.Eventually(t, func() error {
				conn, err := ndnet.Dial(fixture.Context(t), scratchHost+":"+portOf(l))
				if err != nil {
					return err
				}
				if got := ndnet.ProviderOf(conn); got != provider {
					return errors.Join(errors.New("the client's end is on "+got), conn.Close())
				}
				return echoOnce(guard(t, conn, nil))
			})
		}
		keepDial("iwarp")
		addDevice()
		keepDial("ibv")
		configure(t, "address delete "+scratchHost+"/25 dev scratch", "address add "+scratchHost+"/25 dev cable")
		keepDial("iwarp")
	})
}

func TestDeviceThatIsRemovedAndComesBack(t *testing.T) {
	eachScratchDriver(t, func(t *testing.T, addDevice func()) {
		addDevice()
		l, explicit := byDefault.listenAt(t, ":0"), byDefault.listenAt(t, scratchHost+":0")
		address := scratchHost + ":" + portOf(l)
		// Neither a connection that the program holds nor one in the backlog may hold the device.
		client, server := overIBV.dial(t, address), accept(t, l)
		overIBV.dial(t, explicit.Addr().String())
		rdma(t, "link delete scratch")

		for _, conn := range []net.Conn{client, server} {
			_, err := conn.Read(make([]byte, 1))
			wantError(t, err, "read", syscall.ECONNRESET, nd.DeviceRemoved)
		}
		fixture.Eventually(t, func() error {
			conn, err := explicit.Accept()
			if err == nil {
				conn.Close()
				return errors.New("Accept still succeeds")
			}
			wantError(t, err, "accept", nd.DeviceRemoved, nd.DeviceRemoved)
			return nil
		})
		wantOthersServed(t, l)
		addDevice()
		awaitDevice(t, l, scratchHost)
	})
}

// The dialer offers plain TCP in vain, and then has credits although it receives on demand.
func TestDeviceServesADialerWithoutOne(t *testing.T) {
	withScratchDriver(t, "siw", func(t *testing.T, addDevice func()) {
		addDevice()
		configure(t, "address add 203.0.113.129/25 dev cable")
		on := overIBV
		on.listening = []adapter.Option{adapter.WithKeepAlive(40 * time.Millisecond)}
		l := on.listenAt(t, scratchHost+":0")
		conn, err := (&ndnet.Dialer{LocalAddr: netip.MustParseAddr("203.0.113.129")}).DialContext(fixture.Context(t), "tcp", l.Addr().String())
		client, server := guard(t, conn, err), accept(t, l)
		fixture.Equal(t, "the providers", ndnet.ProviderOf(client)+" "+ndnet.ProviderOf(server), "iwarp ibv")
		time.Sleep(200 * time.Millisecond) // for some probes
		data := noise(1, 2*window)
		fixture.Must(t, errors.Join(transfer(client, server, data), transfer(server, client, data), server.Close()))
		fixture.Equal(t, "the rest", readAll(t, client), "")
	})
}
