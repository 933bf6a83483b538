package ndnet

import (
	"context"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

const sameRelease = "build both with the same release"

func TestListenerRefusesStrangers(t *testing.T) {
	eachTransport(t, func(t *testing.T, on target) {
		l := on.listen(t)
		for hello, reason := range map[string]string{
			"":                                    "does not speak ndnet",
			"another protocol":                    "does not speak ndnet",
			"ndnet\x02" + rawHello[6:12]:          "the dialer speaks ndnet version 2 and its peer version 4; " + sameRelease,
			"ndnet\x05":                           "the dialer speaks ndnet version 5 and its peer version 4; " + sameRelease,
			rawHello[:8]:                          "malformed",
			rawHello[:6] + "\x03" + rawHello[7:]:  "malformed",
			rawHello[:7] + "\x3f" + rawHello[8:]:  "malformed",
			rawHello[:8] + "\x00\x00\x00\x00\x00": "malformed",
			rawHello[:12] + "\x02":                "malformed",
		} {
			answer, err := newRawPeer(t, on).connect(l, hello)
			fixture.Want(t, err, nd.ConnectionRefused)
			if !strings.HasPrefix(answer, "ndnet: ") || !strings.Contains(answer, reason) {
				t.Errorf("%q is refused with %q, want %q", hello, answer, reason)
			}
		}
		wantPeers(t, on.dial(t, l.Addr().String()), accept(t, l))
	})
}

func TestDialerRefusesStrangers(t *testing.T) {
	eachTransport(t, func(t *testing.T, on target) {
		for hello, reason := range map[string]string{
			"":                           "does not speak ndnet",
			"ndnet\x02" + rawHello[6:12]: "the listener speaks ndnet version 2 and its peer version 4; " + sameRelease,
		} {
			peer := newRawPeer(t, on)
			dialed := on.dialLater(fixture.Context(t), peer.listen())
			peer.awaitRequest()
			_ = peer.connector.Accept(fixture.Context(t), peer.pair, cm.Params{PrivateData: []byte(hello)}) // an iWARP device may not notice
			wantError(t, <-dialed, "dial", syscall.ECONNREFUSED, nd.ConnectionRefused, reason)
		}
		peer := newRawPeer(t, on)
		dialed := on.dialLater(fixture.Context(t), peer.listen())
		peer.awaitRequest()
		fixture.Must(t, peer.connector.Reject([]byte("ndnet: out of memory")))
		wantError(t, <-dialed, "dial", syscall.ECONNREFUSED, nd.ConnectionRefused, `says "out of memory"`)
	})
}

func TestStalledHandshakesMakeWayAndStillSucceed(t *testing.T) {
	// A device's own timers end a handshake.
	eachOf(t, targetsThat(func(on target) bool { return on.isTransport() && !on.IsDevice() }), func(t *testing.T, on target) {
		l, node := on.listen(t), fixture.Open(t, on.Target)
		var stalled []*fixture.End
		for range backlog {
			end := node.NewEnd(qp.Config{})
			fixture.Must(t, end.Connector.Connect(fixture.Context(t), end.QueuePair, l.Addr().(*net.TCPAddr).AddrPort(),
				cm.Params{PrivateData: []byte(rawHello)}))
			stalled = append(stalled, end)
		}
		// Left alone they would all stay for over 30 s.
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		defer cancel()
		conn, err := on.dialer().DialContext(ctx, "tcp", l.Addr().String())
		wantPeers(t, guard(t, conn, err), accept(t, l))

		for _, end := range stalled {
			fixture.Must(t, end.Connector.CompleteConnect(fixture.Context(t)))
			fixture.Equal(t, "the client", accept(t, l).RemoteAddr().String(), created(end.Connector.GetLocalAddress())(t).String())
			fixture.Must(t, end.Connector.Close())
		}
	})
}

func TestDialerReturnsToABusyListener(t *testing.T) {
	eachTransport(t, func(t *testing.T, on target) {
		peer := newRawPeer(t, on)
		ctx, cancel := context.WithCancel(t.Context())
		dialed := on.dialLater(ctx, peer.listen())
		for range 3 {
			peer.connector = created(peer.adapter.CreateConnector())(t)
			peer.awaitRequest()
			fixture.Must(t, peer.connector.Reject([]byte("ndnet: busy: out of descriptors")))
		}
		cancel()
		wantError(t, <-dialed, "dial", context.Canceled, nd.Canceled)
	})
}
