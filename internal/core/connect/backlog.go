package connect

import (
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/core/overlapped"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

const opGetRequest = "GetConnectionRequest"

// GetRequest starts to wait for a request to put in c.
func (l *Listener) GetRequest(c *Connector, ov *nd.Overlapped) error {
	return overlapped.Start(opGetRequest, ov, func() error {
		if c == nil || c.adapter != l.adapter {
			return fault.Foreign(nd.InvalidParameter1, "the connector")
		}
		c.starting.Lock()
		defer c.starting.Unlock()
		l.mu.Lock()
		defer l.mu.Unlock()
		switch {
		case l.refusal != nil:
			return l.refusal
		case l.backlog == 0:
			return fault.New(nd.InvalidDeviceState, "the listener is not listening; call Listen first")
		}
		if err := c.expect(nd.ConnectionActive, unused); err != nil {
			return err
		}
		if c.bound.IsValid() {
			return fault.New(nd.AddressAlreadyAssociated, "the connector is bound to %v, and so can only Connect", c.bound)
		}
		c.update(func() { c.state, c.listener = listening, l })
		l.waiters.Add(opGetRequest, ov, c)
		l.match()
		return nil
	})
}

func (l *Listener) deliver(request wv.Acceptor) {
	_, peer := request.Addresses()
	l.adapter.Log.Debug("connection requested", "peer", peer)
	l.mu.Lock()
	welcome := l.refusal == nil && len(l.requests) < l.backlog
	if welcome {
		l.requests = append(l.requests, request)
		l.match()
	}
	l.mu.Unlock()
	if !welcome {
		l.adapter.Log.Warn("request refused, since the backlog is full or the listener is closing", "peer", peer)
		refuse(request)
	}
}

// refuse turns away a request that no program will see, or hear errors of.
func refuse(request wv.Acceptor) {
	_ = request.Reject(nil)
	_ = request.Close()
}

// match pairs off the oldest requests and waiters. A connector that is being
// closed may get one; its Close refuses it.
func (l *Listener) match() {
	l.waiters.Finish(nil, func(_ *nd.Overlapped, c *Connector) bool {
		if len(l.requests) == 0 {
			return false
		}
		request := l.requests[0]
		l.requests[0], l.requests = nil, l.requests[1:]
		c.update(func() {
			c.state, c.passive, c.listener = requested, request, nil
			c.meet(request, request.Offer(), l.adapter.Info.MaxInboundReadLimit, l.adapter.Info.MaxOutboundReadLimit)
		})
		return true
	})
}

// release completes the selected calls with err, and frees their connectors.
func (l *Listener) release(err error, selected func(*nd.Overlapped, *Connector) bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiters.Finish(err, func(ov *nd.Overlapped, c *Connector) bool {
		if !selected(ov, c) {
			return false
		}
		c.update(func() { c.state, c.listener = unused, nil })
		return true
	})
}

// Withdraw completes one pending call with err.
func (l *Listener) Withdraw(ov *nd.Overlapped, err error) {
	l.release(err, func(waiting *nd.Overlapped, _ *Connector) bool { return waiting == ov })
}

// drop cancels the call that waits to fill c.
func (l *Listener) drop(c *Connector) {
	l.release(fault.Closing("connector"), func(_ *nd.Overlapped, waiting *Connector) bool { return waiting == c })
}
