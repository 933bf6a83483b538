package queue

import (
	"net/netip"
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
	d.pair = &fakePair{QueuePairConfig: config}
	return d.pair, nil
}

type fakeCQ struct {
	wv.CompletionQueue
	device *fakeDevice
}

func (*fakeCQ) Arm()         {}
func (*fakeCQ) Close() error { return nil }

func (c *fakeCQ) Poll(poll *wv.Poll) bool {
	if c.device.onPoll != nil {
		c.device.onPoll()
	}
	p := c.device.pair
	count := p.ready
	p.ready = 0
	p.complete(count, poll)
	return count > 0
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
	wv.QueuePairConfig
	ready  int // initiator requests that the next poll completes
	status wv.QueuePairStatus
}

func (*fakePair) Refresh()                     {}
func (p *fakePair) Status() wv.QueuePairStatus { return p.status }

func (p *fakePair) PostSend()    { p.Sends.Started = p.Sends.Posted }
func (p *fakePair) PostReceive() { p.Receives.Started++ }
func (*fakePair) CollectSilent() {}
func (p *fakePair) Stop()        { p.Owner.Drained() }
func (*fakePair) Close() error   { return nil }

// outstanding returns how many initiator requests are neither done nor ready.
func (p *fakePair) outstanding() int { return int(p.Sends.Started-p.Sends.Done) - p.ready }

// complete completes the oldest initiator requests. Without a poll it acts as a provider's goroutine would.
func (p *fakePair) complete(count int, poll *wv.Poll) {
	p.Lock.Lock()
	defer p.Lock.Unlock()
	p.Sends.Done += uint64(count)
	p.Owner.Completed(poll)
}

// receiveShared has messages use up all of the SRQ's Receives.
func (c *connection) receiveShared() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.shared {
		if c.receives.IsFull() {
			c.pair.Owner.Completed(nil)
		}
		c.srq.mu.Lock()
		c.srq.Take(r, c.pair.Receives)
		c.srq.mu.Unlock()
		c.receives.Done++
	}
	c.shared = nil
	c.pair.Owner.Completed(nil)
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
	return c.Send(context, nil, flags)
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
