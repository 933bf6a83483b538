//go:build linux

package ibv

import (
	"errors"
	"net/netip"
	"testing"

	"github.com/netdirect-go/netdirect/internal/base/mutex"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/verbs"
)

func TestACapOnlyLowersThePathsRate(t *testing.T) {
	for _, c := range []struct{ path, limit, want nd.Rate }{
		{nd.Rate100, nd.RatePort, nd.Rate100},
		{nd.RatePort, nd.Rate10, nd.Rate10},
		{nd.Rate10, nd.Rate5, nd.Rate5},    // a higher code
		{nd.Rate25, nd.Rate120, nd.Rate25}, // a lower one
		{63, nd.Rate40, nd.Rate40},
	} {
		route := verbs.AddressVector{Rate: uint8(c.path)}
		if capRate(&route, c.limit); nd.Rate(route.Rate) != c.want {
			t.Errorf("%v capped at %v is %v, want %v", c.path, c.limit, nd.Rate(route.Rate), c.want)
		}
	}
}

func TestAGlobalRouteHeaderIsAddedButNeverReplaced(t *testing.T) {
	peer := [16]byte{0xfe, 0x80, 15: 2}
	route := verbs.AddressVector{PeerLID: 7}
	if makeGlobal(&route, peer); route != (verbs.AddressVector{PeerLID: 7, Global: true, PeerGID: peer, HopLimit: 1}) {
		t.Errorf("a local route became %+v", route)
	}
	global := verbs.AddressVector{Global: true, PeerGID: [16]byte{1}, GIDIndex: 3, HopLimit: 64}
	route = global
	if makeGlobal(&route, peer); route != global {
		t.Errorf("a global route became %+v", route)
	}
}

// The cap goes to the device even where CanCapRate forbids it, to prove that right.
func TestTheRouteReadsBackFromTheQueuePair(t *testing.T) {
	eachDevice(t, func(t *testing.T, d *device) {
		refusal := d.CanCapRate()
		if d.traits.iwarp {
			if !errors.Is(refusal, nd.NotSupported) {
				t.Errorf("an iWARP device has no address vector, but CanCapRate is %v", refusal)
			}
			return
		}
		port, err := d.Port()
		must(t, err)
		active, pairs := connectToItself(t, d, wv.Terms{Rate: nd.Rate2_5})
		for _, q := range pairs {
			attr, err := q.qp.route()
			must(t, err)
			rate := nd.Rate(attr.Route.Rate)
			t.Logf("%s was given %v, and reports %v", d.name, nd.Rate2_5, rate)
			if (rate == nd.Rate2_5) != (refusal == nil) {
				t.Errorf("the rate reads back as %v, but CanCapRate is %v", rate, refusal)
			}
			if port.NeedsGRH() && (!attr.Route.Global || attr.Route.PeerGID != active.id.PeerGID) {
				t.Errorf("the route %+v has no global route header for %x", attr.Route, active.id.PeerGID)
			}
			if int(attr.PKeyIndex) != port.PKeyIndex {
				t.Errorf("the connection has the pkey index %d, and the port reports %d", attr.PKeyIndex, port.PKeyIndex)
			}
		}
	})
}

func connectToItself(t *testing.T, d *device, terms wv.Terms) (*connector, [2]*queuePair) {
	closeLater := func(object interface{ Close() error }, err error) {
		t.Helper()
		must(t, err)
		t.Cleanup(func() { must(t, object.Close()) })
	}
	cq, err := d.CreateCompletionQueue(8, nd.Affinity{}, bystander{})
	closeLater(cq, err)
	anchor, _ := d.anchor.Addresses()
	address := netip.AddrPortFrom(anchor.Addr(), 47601)
	listener, err := d.CreateListener(address)
	closeLater(listener, err)
	active, err := d.CreateConnector(netip.AddrPortFrom(address.Addr(), 0))
	closeLater(active, err)

	var passive wv.Acceptor
	t.Cleanup(func() {
		if passive != nil {
			must(t, passive.Close())
		}
	})
	var pairs [2]*queuePair
	for i := range pairs {
		owner, lock := bystander{drained: make(chan struct{})}, new(mutex.Mutex)
		q, err := d.CreateQueuePair(wv.QueuePairConfig{
			ReceiveCQ: cq, InitiatorCQ: cq, ReceiveDepth: 1, InitiatorDepth: 1,
			Sends: newWorkQueue(), Receives: newWorkQueue(), Lock: lock, Owner: owner,
		})
		closeLater(q, err)
		t.Cleanup(func() {
			lock.Lock()
			q.Stop()
			lock.Unlock()
			<-owner.drained
		})
		pairs[i] = q.(*queuePair)
	}

	accepted := make(chan error, 1)
	must(t, listener.Listen(func(request wv.Acceptor) {
		go func() {
			passive = request
			_, err := request.Accept(t.Context(), pairs[1], terms)
			accepted <- err
		}()
	}))
	_, err = active.Connect(t.Context(), pairs[0], address, terms)
	must(t, err)
	must(t, active.Complete(t.Context()))
	must(t, <-accepted)
	return active.(*connector), pairs
}
