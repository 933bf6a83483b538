package queue

import (
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// A Watcher is the connector of a pair. Its methods run under the pair's lock.
type Watcher interface {
	// Stopping reports that this side is ending the pair.
	Stopping(cause error)
	// Ended reports that the pair has drained, whichever side ended it.
	Ended(cause error)
}

// Claim reserves the pair for one connection, and returns the provider's half.
func (p *Pair) Claim(watcher Watcher) (wv.QueuePair, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.refusal != nil:
		return nil, p.refusal
	case p.state >= stopping:
		return nil, fault.As(nd.ConnectionInvalid, "the queue pair has ended, so create a new one", p.cause)
	case p.state != fresh:
		return nil, fault.New(nd.ConnectionActive, "the queue pair has a connection already")
	}
	p.watcher = watcher
	p.setState(connecting)
	return p.device, nil
}

// Unclaim undoes a Claim that led nowhere.
func (p *Pair) Unclaim() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.watcher = nil
	if p.state < stopping {
		p.setState(fresh)
	}
}

// BeginEstablishing has the pair take posts, which it holds until Establish.
func (p *Pair) BeginEstablishing(outboundReadLimit int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.readLimit = outboundReadLimit
	if p.state < stopping {
		p.setState(establishing)
	}
}

// stopHolding is for a Bind that cannot wait for Establish. A message from the peer
// shows that the connection is there already. The lock is held.
func (p *Pair) stopHolding() error {
	if p.state != establishing {
		return nil
	}
	if p.receives.Done == 0 {
		return fault.New(nd.ConnectionInvalid,
			"the adapter has no token to give until the connection is established; await Accept or CompleteConnect, or a Receive")
	}
	p.setState(connected)
	return nil
}

// Establish lets requests flow, unless the connection has ended already.
func (p *Pair) Establish() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.state < stopping {
		p.setState(connected)
		p.releaseHeld()
	}
}
