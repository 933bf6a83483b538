//go:build linux

package ibv

import (
	"context"
	"errors"
	"net/netip"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/internal/base/mutex"
	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// A witness owns a queue pair with one Receive, and keeps the cause of its end.
type witness struct {
	bystander
	pair  wv.QueuePair
	lock  mutex.Mutex
	cause error
}

func (w *witness) Failed(cause error) { w.cause = cause }

func newWitness(t *testing.T, d wv.Device, cq wv.CompletionQueue) *witness {
	w := &witness{bystander: bystander{drained: make(chan struct{})}}
	var err error
	receives := newWorkQueue()
	w.pair, err = d.CreateQueuePair(wv.QueuePairConfig{
		ReceiveCQ: cq, InitiatorCQ: cq, Lock: &w.lock, Owner: w, Sends: newWorkQueue(), Receives: receives,
		ReceiveDepth: 1, InitiatorDepth: 1, MaxReceiveSge: 1, MaxInitiatorSge: 1,
	})
	must(t, err)
	w.lock.Lock()
	defer w.lock.Unlock()
	receives.Posted++
	w.pair.PostReceive()
	return w
}

// A removal closes siw's connections, whose flush can be polled before any goroutine
// has read the event that says why. Here none ever does.
func TestARemovalIsBlamedBeforeItsEventIsRead(t *testing.T) {
	testenv.NeedDevices(t)
	testenv.NeedPeer(t) // Only the test guest has one, and may be changed.
	run(t, "ip link add scratch type dummy")
	t.Cleanup(func() { run(t, "ip link delete scratch") })
	for _, line := range []string{"ip address add 203.0.113.1/25 dev scratch", "ip link set scratch up", "rdma link add scratch type siw netdev scratch"} {
		run(t, line)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()

	address := netip.MustParseAddrPort("203.0.113.1:7471")
	d, err := New().Open(address.Addr(), wv.Options{}, bystander{})
	must(t, err)
	cq, err := d.CreateCompletionQueue(8, nd.Affinity{}, bystander{})
	must(t, err)
	client, server := newWitness(t, d, cq), newWitness(t, d, cq)

	listener, err := d.CreateListener(address)
	must(t, err)
	requests := make(chan wv.Acceptor, 1)
	must(t, listener.Listen(func(request wv.Acceptor) { requests <- request }))
	connector, err := d.CreateConnector(netip.AddrPortFrom(address.Addr(), 0))
	must(t, err)
	terms := wv.Terms{Inbound: 1, Outbound: 1}
	connected := make(chan error, 1)
	go func() {
		_, err := connector.Connect(ctx, client.pair, address, terms)
		connected <- err
	}()
	acceptor := <-requests
	_, err = acceptor.Accept(ctx, server.pair, terms)
	must(t, errors.Join(err, <-connected))

	d.(*device).manager.events.stop()
	deletion := command(t, "rdma link delete scratch")
	must(t, deletion.Start())
	for _, w := range []*witness{client, server} {
		for !isClosed(w.drained) {
			must(t, ctx.Err())
			cq.Poll(nil)
			time.Sleep(time.Millisecond)
		}
		if !errors.Is(w.cause, nd.DeviceRemoved) {
			t.Errorf("a queue pair ended with %v", w.cause)
		}
	}
	must(t, errors.Join(connector.Close(), acceptor.Close(), listener.Close(),
		client.pair.Close(), server.pair.Close(), cq.Close(), d.Close(), deletion.Wait()))
}
