//go:build linux

package ibv

import (
	"errors"
	"net/netip"
	"slices"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/netdirect-go/netdirect/internal/base/mutex"
	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/verbs"
)

// bystander owns objects that see no traffic.
type bystander struct {
	drained chan struct{}
}

func (bystander) Removed(error)          {}
func (bystander) Completed(*wv.Poll)     {}
func (bystander) Failed(error)           {}
func (bystander) Awaited() nd.NotifyType { return nd.NotifyErrors }
func (b bystander) Drained()             { close(b.drained) }

func newWorkQueue() *wv.WorkQueue {
	w := new(wv.WorkQueue)
	w.Init(1, 1)
	return w
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eachDevice(t *testing.T, test func(*testing.T, *device)) {
	for _, address := range testenv.NeedDevices(t) {
		t.Run(address.String(), func(t *testing.T) {
			d, err := New().Open(address, wv.Options{}, bystander{})
			must(t, err)
			t.Cleanup(func() { must(t, d.Close()) })
			test(t, d.(*device))
		})
	}
}

func TestClaimsFollowTheDevices(t *testing.T) {
	listed, err := New().Addresses()
	must(t, err)
	for _, address := range testenv.Devices() {
		must(t, New().Claim(address))
		if !slices.Contains(listed, address) {
			t.Errorf("%v is not among %v", address, listed)
		}
	}
	if err := New().Claim(netip.IPv6Loopback()); !errors.Is(err, nd.InvalidAddress) {
		t.Errorf("claiming loopback: %v", err)
	}
}

// Open skips the probe of depths on software devices. Here it runs on all.
func TestAQueuePairCanHaveEveryLimitAndNoMoreInline(t *testing.T) {
	eachDevice(t, func(t *testing.T, d *device) {
		info := d.Info()
		must(t, d.probe(&info, true))
		if diff := cmp.Diff(d.Info(), info); diff != "" {
			t.Errorf("probing again (-before +after):\n%s", diff)
		}
		t.Logf("%+v", info)

		cq, err := d.CreateCompletionQueue(info.MaxCompletionQueueDepth, nd.Affinity{}, bystander{})
		must(t, err)
		owner := bystander{drained: make(chan struct{})}
		config := wv.QueuePairConfig{
			ReceiveCQ: cq, InitiatorCQ: cq, Lock: new(mutex.Mutex), Owner: owner, Sends: newWorkQueue(), Receives: newWorkQueue(),
			ReceiveDepth: info.MaxReceiveQueueDepth, InitiatorDepth: info.MaxInitiatorQueueDepth,
			MaxReceiveSge: info.MaxReceiveSge, MaxInitiatorSge: info.MaxInitiatorSge, InlineSize: info.MaxInlineDataSize + 1,
		}
		if _, err := d.CreateQueuePair(config); err == nil && info.MaxInlineDataSize < inlineCeiling {
			t.Fatalf("the device takes more than %d bytes inline", info.MaxInlineDataSize)
		}
		config.InlineSize--
		q, err := d.CreateQueuePair(config)
		must(t, err)

		config.Lock.Lock()
		q.Stop()
		config.Lock.Unlock()
		<-owner.drained
		must(t, q.Close())
		must(t, cq.Close())
	})
}

// Open does this to ask about order, and takes a failure for a no.
func TestAQueuePairCanBeAimedAtItself(t *testing.T) {
	eachDevice(t, func(t *testing.T, d *device) {
		if d.traits.iwarp {
			return // where only a TCP connection makes one ready
		}
		cq, err := d.context.CreateCQ(1, nil, 0)
		must(t, err)
		defer func() { must(t, cq.Destroy()) }()
		qp, _, err := d.pd.CreateQP(cq, cq, nil, smallestSize)
		must(t, err)
		defer func() { must(t, qp.Destroy()) }()
		must(t, d.aimAtItself(qp))
		attr, err := qp.Query(verbs.QPMaskState | verbs.QPMaskPeerNumber)
		must(t, err)
		if attr.State != verbs.QPReadyToSend || attr.PeerNumber != qp.Number {
			t.Errorf("queue pair %d is in state %d, with peer %d", qp.Number, attr.State, attr.PeerNumber)
		}
	})
}

func TestPollAndArmBesideClose(t *testing.T) {
	eachDevice(t, func(t *testing.T, d *device) {
		cq, err := d.CreateCompletionQueue(1, nd.Affinity{Mask: 2}, bystander{})
		must(t, err)
		var users sync.WaitGroup
		started, closed := make(chan struct{}), make(chan struct{})
		users.Go(func() {
			close(started)
			for last := false; !last; {
				last = isClosed(closed)
				cq.Arm()
				if cq.Poll(nil) {
					t.Error("an unused queue had a completion")
				}
			}
		})
		<-started
		must(t, cq.Close())
		close(closed)
		users.Wait()
	})
}

func TestAVectorIsChosenByItsProcessors(t *testing.T) {
	known := map[int][]int{0: {8, 9}, 1: {2}, 2: {66, 130}}
	for wanted, want := range map[nd.Affinity]int{
		{Mask: 1 << 9}:           0,
		{Mask: 1<<2 | 1<<3}:      1,
		{Group: 1, Mask: 1 << 2}: 2,
		{Mask: 1 << 7}:           3, // no vector is known to be there
	} {
		if got := vectorFor(wanted, 4, known); got != want {
			t.Errorf("%+v gets vector %d, want %d", wanted, got, want)
		}
	}
	if got, want := affinityOf(known[2]), (nd.Affinity{Group: 1, Mask: 1 << 2}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
