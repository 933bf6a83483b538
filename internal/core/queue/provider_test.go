package queue

import (
	"net/netip"
	"slices"
	"testing"

	"github.com/netdirect-go/netdirect/internal/core/device"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// A fakeProvider moves nothing. Its tests say what completes, and when.
type fakeProvider struct {
	wv.Provider
	device *fakeDevice
}

func (*fakeProvider) Name() string { return "fake" }

func (p *fakeProvider) Open(netip.Addr, wv.Options, wv.DeviceOwner) (wv.Device, error) {
	return p.device, nil
}

type fakeDevice struct {
	wv.Device
	pair   *fakePair
	shared []*wv.Request // posted to the SRQ
	onPoll func()        // may be nil
}

func (*fakeDevice) Info() nd.AdapterInfo { return nd.AdapterInfo{} }
func (*fakeDevice) Close() error         { return nil }

func (d *fakeDevice) CreateCompletionQueue(int, nd.Affinity, wv.CompletionQueueOwner) (wv.CompletionQueue, error) {
	return &fakeCQ{device: d}, nil
}

func (d *fakeDevice) CreateSharedReceiveQueue(wv.SharedReceiveQueueConfig) (wv.SharedReceiveQueue, error) {
	return &fakeSRQ{device: d}, nil
}

func (d *fakeDevice) CreateQueuePair(config wv.QueuePairConfig) (wv.QueuePair, error) {
	d.pair = &fakePair{config: config}
	return d.pair, nil
}

type fakeCQ struct {
	wv.CompletionQueue
	device *fakeDevice
}

func (*fakeCQ) Poll() bool   { return false }
func (*fakeCQ) Arm()         {}
func (*fakeCQ) Close() error { return nil }

func (c *fakeCQ) PollNext(int) (wv.QueuePairOwner, int, bool) {
	if c.device.onPoll != nil {
		c.device.onPoll()
	}
	return c.device.pair.config.Owner, 0, false
}

type fakeSRQ struct {
	wv.SharedReceiveQueue
	device *fakeDevice
}

func (*fakeSRQ) Close() error { return nil }

func (s *fakeSRQ) Post(r *wv.Request) error {
	s.device.shared = append(s.device.shared, r)
	return nil
}

type fakePair struct {
	wv.QueuePair
	config wv.QueuePairConfig
	posted []*wv.Request
	ready  []*wv.Request // for the next Progress
}

func (p *fakePair) PostSend(first, _ *wv.Request) {
	for r := first; r != nil; r = r.Next {
		p.posted = append(p.posted, r)
	}
}

func (p *fakePair) PostReceive(r *wv.Request) { p.posted = append(p.posted, r) }
func (p *fakePair) Stop()                     { p.config.Owner.Drained() }
func (p *fakePair) Close() error              { return nil }

func linked(requests []*wv.Request) (first *wv.Request) {
	for _, r := range slices.Backward(requests) {
		r.Next, first = first, r
	}
	return first
}

func (p *fakePair) Progress(int) (initiated, received *wv.Request, moved bool) {
	initiated, p.ready = linked(p.ready), nil
	return initiated, nil, initiated != nil
}

// completeOnPoll completes the oldest initiator requests in the next poll.
func (p *fakePair) completeOnPoll(requests ...*wv.Request) { p.ready = append(p.ready, requests...) }

// completeNow completes any requests of one queue, as a provider's goroutine would.
func (p *fakePair) completeNow(requests ...*wv.Request) {
	p.config.Lock.Lock()
	defer p.config.Lock.Unlock()
	if len(requests) > 0 {
		p.config.Owner.CompleteRun(linked(requests))
	}
}

// A connection is a pair over the fake provider, with one completion queue.
type connection struct {
	*fakeDevice
	*Pair
	cq  *CompletionQueue
	srq *SharedReceiveQueue // nil unless asked for
}

func connect(t *testing.T, depth, cqDepth int, withSRQ bool) *connection {
	t.Helper()
	c := &connection{fakeDevice: new(fakeDevice)}
	adapter, err := device.Open(&fakeProvider{device: c.fakeDevice}, netip.Addr{}, wv.Options{})
	must(t, err)
	t.Cleanup(func() { must(t, adapter.Close()) })
	c.cq, err = NewCompletionQueue(adapter, cqDepth, nd.Affinity{})
	must(t, err)
	config := PairConfig{ReceiveCQ: c.cq, InitiatorCQ: c.cq, InitiatorDepth: depth, ReceiveDepth: depth}
	if withSRQ {
		c.srq, err = NewSharedReceiveQueue(adapter, depth, 1, 0)
		must(t, err)
		config.SRQ, config.ReceiveDepth = c.srq, 0
	}
	c.Pair, err = NewPair(adapter, config)
	must(t, err)
	c.Establish()
	return c
}

func (c *connection) send(context any, flags nd.OpFlags) error {
	return c.Transfer(wv.OpSend, context, nil, flags, 0, 0)
}

func (c *connection) take(room int) []nd.Result {
	results := make([]nd.Result, room)
	count, _ := c.cq.GetResults(results)
	return results[:count]
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantStatus(t *testing.T, err error, status nd.Status) {
	t.Helper()
	if nd.StatusOf(err) != status {
		t.Fatalf("got %v, want %v", err, status)
	}
}
