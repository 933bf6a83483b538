package conformance

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

var privatePorts atomic.Uint32

// bindPrivatePort binds a port that no other test will take once it is free
// again: it lies below those that the system and the SDK pick from.
func bindPrivatePort(t *testing.T, target fixture.Target, bind func(netip.AddrPort) error) netip.AddrPort {
	t.Helper()
	const first, count = 20000, 12000
	for range count {
		address := netip.AddrPortFrom(target.Address, uint16(first+(uint32(os.Getpid())*211+privatePorts.Add(1))%count))
		if err := bind(address); !errors.Is(err, nd.SharingViolation) {
			must(t, err)
			return address
		}
	}
	t.Fatal("no port is free")
	return netip.AddrPort{}
}

// Microsoft: NdDualListen.
func TestListenerBindsAndListensOnce(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		node := fixture.Open(t, target)
		listener := node.NewListener()
		want(t, errorOf(listener.GetLocalAddress()), nd.InvalidDeviceState, "Bind first")
		want(t, listener.Listen(0), nd.InvalidDeviceState, "Bind first")
		want(t, listener.Bind(netip.AddrPortFrom(foreignAddress, 0)), nd.InvalidAddress, foreignAddress.String())
		must(t, listener.Bind(node.AnyPort()))
		want(t, listener.Bind(node.AnyPort()), nd.AddressAlreadyAssociated)
		want(t, listener.GetConnectionRequest(fixture.Context(t), node.NewConnector()), nd.InvalidDeviceState, "Listen first")
		want(t, listener.Listen(-1), nd.InvalidParameter, "-1")
		must(t, listener.Listen(0))
		want(t, listener.Listen(0), nd.InvalidDeviceState, "already")
	})
}

func TestPortZeroPicksADynamicPortThatIsThenTaken(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		first, rival := fixture.Open(t, target).Reserve(), fixture.Open(t, target).NewListener()
		if first.Address.Addr() != target.Address || first.Address.Port() < 49152 {
			t.Errorf("bound to %v, want %v and a port from 49152 up", first.Address, target.Address)
		}
		want(t, rival.Bind(first.Address), nd.SharingViolation, first.Address.String())
		must(t, first.Listen(0))
		want(t, rival.Bind(first.Address), nd.SharingViolation, first.Address.String())
	})
}

func TestPortsAreSeparateFromTCPsWhereTheyCanBe(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		tcp := bindPrivatePort(t, target, func(address netip.AddrPort) error {
			socket, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(address))
			if err != nil {
				return errors.Join(err, nd.SharingViolation)
			}
			t.Cleanup(func() { socket.Close() })
			return nil
		})
		listener := fixture.Open(t, target).NewListener()
		err := listener.Bind(tcp)
		if err == nil {
			err = listener.Listen(0) // a device may look only now
		}
		if target.Has(fixture.OwnPorts) {
			must(t, err)
		} else {
			want(t, err, nd.SharingViolation, strconv.Itoa(int(tcp.Port())))
		}
	})
}

func TestWildcardListenerServesTheAdaptersAddress(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Ends(t, target, qp.Config{})
		wildcard, listener := netip.IPv6Unspecified(), server.NewListener()
		if target.Address.Is4() {
			wildcard = netip.IPv4Unspecified()
		}
		must(t, listener.Bind(netip.AddrPortFrom(wildcard, 0)))
		must(t, listener.Listen(0))
		bound, err := listener.GetLocalAddress()
		must(t, err)
		fixture.Equal(t, "the listener's address", bound.Addr().String(), wildcard.String())

		reached := fixture.Listener{Listener: listener, Address: netip.AddrPortFrom(target.Address, bound.Port())}
		fixture.Finish(client, server, fixture.Request(client, server, reached, cm.Params{}), cm.Params{})
		local, _ := addresses(t, server)
		fixture.Equal(t, "the connection's address", local.String(), reached.Address.String())
	})
}

func TestEachRequestCompletesTheOldestGetConnectionRequest(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		near, far := fixture.Open(t, target), fixture.Open(t, target)
		listener := far.Listen(0)
		var servers []*fixture.End
		var calls []*nd.Overlapped
		for range 3 {
			server := far.NewEnd(qp.Config{})
			servers = append(servers, server)
			calls = append(calls, start(t, func(ov *nd.Overlapped) error { return listener.GetConnectionRequestAsync(server.Connector, ov) }))
		}
		for i, server := range servers {
			want(t, calls[i].Err(), nd.Pending)
			client := near.NewEnd(qp.Config{})
			connect := client.StartConnect(listener, cm.Params{PrivateData: []byte{1, byte(i)}})
			must(t, outcome(t, calls[i]))
			expectPrivateData(t, server, []byte{1, byte(i)})
			fixture.Finish(client, server, connect, cm.Params{})
		}
	})
}

func TestClosingAConnectorCancelsTheCallThatWouldFillIt(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Ends(t, target, qp.Config{})
		listener, vacant := server.Listen(0), server.NewConnector()
		ov := start(t, func(ov *nd.Overlapped) error { return listener.GetConnectionRequestAsync(vacant, ov) })
		must(t, vacant.Close())
		want(t, ov.Err(), nd.Canceled, "connector was closed")
		fixture.Finish(client, server, fixture.Request(client, server, listener, cm.Params{}), cm.Params{})
	})
}

func TestRequestsBeyondTheBacklogAreRefused(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		const backlog = 2
		near, far := fixture.Open(t, target), fixture.Open(t, target)
		listener := far.Listen(backlog)
		var port nd.CompletionPort
		for range backlog + 1 {
			client := near.NewEnd(qp.Config{})
			want(t, client.Connector.ConnectAsync(client.QueuePair, listener.Address, cm.Params{}, &nd.Overlapped{Port: &port}), nd.Pending)
		}
		next := func() error {
			ov, err := port.Wait(fixture.Context(t))
			must(t, err)
			return ov.Err()
		}
		want(t, next(), nd.ConnectionRefused)

		server := far.NewEnd(qp.Config{})
		must(t, listener.GetConnectionRequest(fixture.Context(t), server.Connector))
		server.StartAccept(cm.Params{})
		must(t, next())

		must(t, listener.Close())
		want(t, next(), nd.ConnectionRefused)
	})
}

// Microsoft: NdConnListenClosing.
func TestClosedListenerRefusesPeersButItsConnectionsLiveOn(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Ends(t, target, qp.Config{})
		listener := fixture.Listener{Listener: server.NewListener()}
		listener.Address = bindPrivatePort(t, target, listener.Bind)
		must(t, listener.Listen(0))
		connect := fixture.Request(client, server, listener, cm.Params{})
		must(t, listener.Close())

		want(t, outcome(t, client.NewEnd(qp.Config{}).StartConnect(listener, cm.Params{})), nd.ConnectionRefused)
		fixture.Finish(client, server, connect, cm.Params{})
		fixture.Ping(client, server)
	})
}

func TestRestartedServerGetsItsPortBack(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		var address netip.AddrPort
		for range 2 {
			client, server := fixture.Ends(t, target, qp.Config{})
			listener := server.NewListener()
			if address.IsValid() {
				must(t, listener.Bind(address))
			} else {
				address = bindPrivatePort(t, target, listener.Bind)
			}
			must(t, listener.Listen(0))
			connect := fixture.Request(client, server, fixture.Listener{Listener: listener, Address: address}, cm.Params{})
			fixture.Finish(client, server, connect, cm.Params{})
			must(t, server.Connector.Disconnect(fixture.Context(t)))
			must(t, server.Adapter.Close())
		}
	})
}
