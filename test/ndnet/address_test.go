package ndnet

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"runtime"
	"strconv"
	"syscall"
	"testing"

	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/ndnet"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// eachAddress leaves out the targets that only move bytes in another way.
func eachAddress(t *testing.T, test func(*testing.T, target)) {
	eachOf(t, targetsThat(func(on target) bool { return !on.Strict && !on.CRC }), test)
}

func portOf(l net.Listener) string { return strconv.Itoa(l.Addr().(*net.TCPAddr).Port) }

// wantPeers checks that two ends belong together, by their addresses and by a byte.
func wantPeers(t *testing.T, client, server net.Conn) {
	t.Helper()
	fixture.Equal(t, "the server's address", client.RemoteAddr().(*net.TCPAddr).String(), server.LocalAddr().String())
	fixture.Equal(t, "the client's address", server.RemoteAddr().(*net.TCPAddr).String(), client.LocalAddr().String())
	write(t, client, []byte{7})
	got := make([]byte, 1)
	_, err := io.ReadFull(server, got)
	fixture.Must(t, err)
	fixture.Equal(t, "the byte", got[0], 7)
}

func TestWildcard(t *testing.T) {
	eachAddress(t, func(t *testing.T, on target) {
		wildcards := []string{":0", "0.0.0.0:0", "[::]:0"}
		if on.Transport == fixture.ProviderDLL { // Wine is slow to list the addresses.
			wildcards = wildcards[:1]
		}
		for _, wildcard := range wildcards {
			l := on.listenAt(t, wildcard)
			wantPeers(t, on.dial(t, net.JoinHostPort(on.Address.String(), portOf(l))), accept(t, l))
		}
	})
}

// Outside Linux there is no shm.
func TestWildcardOnSharedMemoryServesOrFails(t *testing.T) {
	on := target{Target: fixture.Target{Provider: "shm"}}
	l, err := on.config().Listen(t.Context(), "tcp", ":0")
	if runtime.GOOS != "linux" {
		fixture.Want(t, err, nd.NotSupported, "only on Linux")
		return
	}
	fixture.Must(t, err)
	defer l.Close()
	wantPeers(t, on.dial(t, "127.0.0.1:"+portOf(l)), accept(t, l))
}

func TestOneListenerServesEveryProvider(t *testing.T) {
	fixture.CheckLeaks(t)
	l, err := ndnet.Listen(":0")
	fixture.Must(t, err)
	defer l.Close()
	addresses := []string{l.Addr().String(), ":" + portOf(l), "localhost:" + portOf(l)}
	for _, device := range testenv.Devices() {
		addresses = append(addresses, net.JoinHostPort(device.String(), portOf(l)))
	}
	for _, address := range addresses {
		client, err := ndnet.Dial(fixture.Context(t), address)
		wantPeers(t, guard(t, client, err), accept(t, l))
	}
}

func TestRefusedAndInUse(t *testing.T) {
	eachAddress(t, func(t *testing.T, on target) {
		l := on.listen(t)
		address := l.Addr().String()
		for _, taken := range []string{address, ":" + portOf(l)} {
			_, err := on.config().Listen(t.Context(), "tcp", taken)
			wantError(t, err, "listen", syscall.EADDRINUSE, nd.SharingViolation, portOf(l))
		}
		fixture.Must(t, l.Close())
		_, err := on.dialer().DialContext(fixture.Context(t), "tcp", address)
		wantError(t, err, "dial", syscall.ECONNREFUSED, nd.ConnectionRefused, address, on.Provider)
	})
}

func TestListenerClose(t *testing.T) {
	eachAddress(t, func(t *testing.T, on target) {
		l := on.listen(t)
		client, server := on.dial(t, l.Addr().String()), accept(t, l)
		unaccepted := on.dial(t, l.Addr().String())
		fixture.Must(t, l.Close())
		_, err := unaccepted.Read(make([]byte, 1))
		on.wantReset(t, err, "read")
		wantPeers(t, client, server)
		wantError(t, l.Close(), "close", net.ErrClosed, nd.InvalidHandle)

		l = on.listen(t)
		go l.Close()
		_, err = l.Accept()
		wantError(t, err, "accept", net.ErrClosed, nd.InvalidHandle)
	})
}

func TestBadArguments(t *testing.T) {
	fixture.CheckLeaks(t)
	for _, test := range []struct {
		provider, network, address string
		status                     nd.Status
		phrase                     string
	}{
		{"", "udp", "127.0.0.1:0", nd.InvalidParameter, "unknown network udp"},
		{"", "tcp", "127.0.0.1", nd.InvalidAddress, "missing port"},
		{"", "tcp", "127.0.0.1:65536", nd.InvalidAddress, "invalid port"},
		{"", "tcp6", "127.0.0.1:0", nd.InvalidAddress, "tcp6"},
		{"roce", "tcp", ":0", nd.InvalidParameter, `no provider "roce"`},
	} {
		_, err := (&ndnet.Dialer{Provider: test.provider}).DialContext(t.Context(), test.network, test.address)
		wantError(t, err, "dial", test.status, test.status, test.phrase)
		_, err = (&ndnet.ListenConfig{Provider: test.provider}).Listen(t.Context(), test.network, test.address)
		wantError(t, err, "listen", test.status, test.status, test.phrase)
	}
	foreign := netip.MustParseAddr("203.0.113.9")
	_, err := ndnet.Listen(foreign.String() + ":0")
	wantError(t, err, "listen", syscall.EADDRNOTAVAIL, nd.InvalidAddress)
	_, err = (&ndnet.Dialer{LocalAddr: foreign}).DialContext(t.Context(), "tcp", "127.0.0.1:0")
	wantError(t, err, "dial", syscall.EADDRNOTAVAIL, nd.InvalidAddress, foreign.String())
}

func TestDialEndsWithItsContext(t *testing.T) {
	eachAddress(t, func(t *testing.T, on target) {
		peer := newRawPeer(t, on)
		ctx, cancel := context.WithCancel(t.Context())
		dialed := on.dialLater(ctx, peer.listen())
		peer.awaitRequest()
		cancel()
		err := <-dialed
		wantError(t, err, "dial", context.Canceled, nd.Canceled)
		if errors.Is(err, syscall.ECONNREFUSED) {
			t.Errorf("%v passes for a refusal", err)
		}
	})
}

func TestProviderIsNamedInAnyWay(t *testing.T) {
	fixture.CheckLeaks(t)
	for _, test := range []struct{ field, variable string }{{" iWARP ", ""}, {"", "IWARP"}, {"iwarp", "ibv"}} {
		t.Setenv("ND_PROVIDER", test.variable)
		on := target{Target: fixture.Target{Provider: test.field}}
		l := on.listenAt(t, ":0")
		client, server := on.dial(t, l.Addr().String()), accept(t, l)
		fixture.Equal(t, "the providers", ndnet.ProviderOf(client)+" "+ndnet.ProviderOf(server), "iwarp iwarp")
	}
	t.Setenv("ND_PROVIDER", "")
	l := target{Target: fixture.Target{Provider: " "}}.listenAt(t, ":0")
	wantPeers(t, overIWARP.dial(t, l.Addr().String()), accept(t, l))
}
