package queue

import (
	"errors"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/mutex"
	"github.com/netdirect-go/netdirect/internal/core/device"
	"github.com/netdirect-go/netdirect/internal/core/memory"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// PairConfig describes a pair. Its values are checked and have their defaults.
type PairConfig struct {
	ReceiveCQ, InitiatorCQ *CompletionQueue
	SRQ                    *SharedReceiveQueue // may be nil
	Context                any

	ReceiveDepth, InitiatorDepth               int
	MaxReceiveSge, MaxInitiatorSge, MaxReadSge int
	InlineSize, MaxTransferLength              int
}

type pairState uint8

const (
	fresh        pairState = iota
	connecting             // a connector has claimed it
	establishing           // a Receive may complete now, so posts are taken and held
	connected
	stopping // the connection is over, but the provider may still hold requests
	drained
)

// A Pair is the inside of a queue pair.
type Pair struct {
	mu     mutex.Mutex // shared with the provider; guards the fields down to watcher
	state  pairState
	device wv.QueuePair

	// What follows from the state, for a post to test quickly.
	flows bool // a request may go to the provider at once
	usual [wv.Opcodes]usualRequest

	sends, receives workQueue
	inlineRoom      []byte // an equal part for each slot of sends
	readLimit       int
	windows         windowRequests
	full            fullErrors

	progress progress
	identity identity

	reportsEnd bool  // with a Receive of its own, since none may be posted
	cause      error // why it ended
	refusal    error // why it takes no more posts
	watcher    Watcher
	ended      chan struct{} // closed once drained
	bindings   memory.Bindings

	config  PairConfig
	adapter *device.Adapter
	closer  device.Closer
}

// NewPair makes a queue pair.
func NewPair(adapter *device.Adapter, config PairConfig) (*Pair, error) {
	return device.Create(adapter, device.QueuePair, func() (*Pair, error) {
		p := &Pair{
			adapter: adapter,
			config:  config,
			ended:   make(chan struct{}),
		}
		p.identity.id = lastPairID.Add(1)
		p.initProgress()
		p.initQueues()
		if err := p.createDevice(); err != nil {
			close(p.ended)      // a queue that it has joined may be closing
			_ = p.leaveQueues() // the failure to create is the one to report
			return nil, err
		}
		return p, nil
	})
}

// sharedSlots is how many Receives a pair can take from its SRQ before their results must
// leave their slots.
const sharedSlots = 16

func (p *Pair) initQueues() {
	c := &p.config
	p.sends = workQueue{cq: c.InitiatorCQ, depth: uint64(c.InitiatorDepth)}
	p.sends.init(c.InitiatorDepth, c.MaxInitiatorSge, c.Context)
	p.inlineRoom = make([]byte, p.sends.Size()*c.InlineSize)
	p.receives = workQueue{cq: c.ReceiveCQ, depth: uint64(c.ReceiveDepth), srq: c.SRQ}
	if c.SRQ != nil {
		p.receives.init(sharedSlots, c.SRQ.maxSge, c.Context)
	} else {
		p.receives.init(c.ReceiveDepth, c.MaxReceiveSge, c.Context)
	}
	p.updateRules()
}

func (p *Pair) setState(state pairState) {
	p.state = state
	p.updateRules()
}

func (p *Pair) createDevice() error {
	c := &p.config
	config := wv.QueuePairConfig{
		ReceiveCQ: c.ReceiveCQ.device, InitiatorCQ: c.InitiatorCQ.device,
		ReceiveDepth: c.ReceiveDepth, InitiatorDepth: c.InitiatorDepth,
		MaxReceiveSge: c.MaxReceiveSge, MaxInitiatorSge: c.MaxInitiatorSge,
		InlineSize: c.InlineSize, Sends: &p.sends.WorkQueue, Receives: &p.receives.WorkQueue,
		Lock: &p.mu, Owner: (*owner)(p),
	}
	if len(p.inlineRoom) > 0 {
		config.InlineRoom = &p.inlineRoom[0]
	}
	if c.SRQ != nil {
		config.SRQ = c.SRQ.device
	}
	for _, a := range p.queues() {
		if err := a.join(p); err != nil {
			return err
		}
	}
	device, err := p.adapter.Device.CreateQueuePair(config)
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.device = device
	if p.state == stopping { // one of its queues failed meanwhile
		device.Stop()
	}
	return nil
}

func (p *Pair) queues() []*attached {
	queues := []*attached{&p.config.ReceiveCQ.attached, &p.config.InitiatorCQ.attached}
	if p.config.SRQ != nil {
		queues = append([]*attached{&p.config.SRQ.attached}, queues...)
	}
	return queues
}

func (p *Pair) leaveQueues() error {
	var errs []error
	for _, a := range p.queues() {
		errs = append(errs, a.leave(p))
	}
	return errors.Join(errs...)
}

// Config returns the configuration, which never changes.
func (p *Pair) Config() *PairConfig { return &p.config }

// Adapter returns the adapter that made p.
func (p *Pair) Adapter() *device.Adapter { return p.adapter }

// Err returns why the connection ended, or nil.
func (p *Pair) Err() error {
	p.adapter.Settle() // a waiter hears of a removal before the pair does
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.cause
}

// End ends the connection from this side, if it has not ended, without waiting.
func (p *Pair) End(cause error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.end(cause)
}

// Ended returns a channel that is closed, in bounded time after the end, when
// every request has its result.
func (p *Pair) Ended() <-chan struct{} { return p.ended }

// Failed implements device.Child. Posts are refused, because no wait would
// return their results.
func (p *Pair) Failed(cause error) { p.shut(cause, cause) }

// shut is End for a pair that can take no more posts either.
func (p *Pair) shut(cause, refusal error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if nd.StatusOf(p.refusal) != nd.InvalidHandle { // closed is final
		p.refusal = refusal
	}
	p.end(cause)
}

func (p *Pair) end(cause error) {
	if p.state >= stopping {
		return
	}
	p.beginStopping(cause)
	if p.watcher != nil {
		p.watcher.Stopping(cause)
	}
	if p.device != nil {
		p.device.Stop()
	}
}

func (p *Pair) beginStopping(cause error) {
	p.cause = cause
	p.setState(stopping)
}

// Close cancels the outstanding requests and frees the pair.
func (p *Pair) Close() error {
	return p.closer.Do(p.adapter, p, func() error {
		p.shut(fault.Closing("queue pair"), fault.Closed("queue pair"))
		<-p.ended
		p.endProgress()
		if s := p.config.SRQ; s != nil {
			s.forgetPairs()
		}
		return errors.Join(p.bindings.RevokeAll(p.adapter), p.device.Close(), p.leaveQueues())
	})
}
