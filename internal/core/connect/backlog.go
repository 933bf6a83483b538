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
		if err := c.expectRoomForRequest(); err != nil {
			return err
		}
		c.update(func() { c.state, c.awaited = listening, awaitedRequest{l, ov} })
		l.waiters.Add(opGetRequest, ov, c)
		l.match()
		return nil
	})
}

// deliver takes a request from the provider, on the provider's goroutine.
func (l *Listener) deliver(request wv.Acceptor) {
	_, peer := request.Addresses()
	l.adapter.Log.Debug("connection requested", "peer", peer)
	l.mu.Lock()
	admitted := l.refusal == nil && len(l.requests) < l.backlog
	if admitted {
		l.requests = append(l.requests, request)
		l.match()
	}
	l.mu.Unlock()
	if !admitted {
		l.adapter.Log.Warn("request refused, since the backlog is full or the listener is closing", "peer", peer)
		refuse(request)
	}
}

// refuse rejects a request that the program has not seen, so errors go unreported.
func refuse(request wv.Acceptor) {
	_ = request.Reject(nil)
	_ = request.Close()
}

// match gives the oldest requests to the oldest waiting connectors. A connector
// that is being closed may get one; its Close refuses it. The lock is held.
func (l *Listener) match() {
	for len(l.requests) > 0 && l.waiters.Len() > 0 {
		request, c := l.requests[0], l.waiters.Oldest()
		l.requests[0], l.requests = nil, l.requests[1:]
		c.hold(request)
		l.waiters.FinishOldest(1, nil)
	}
	l.pauseIfFull()
}

// An awaitedRequest is the GetConnectionRequest that is to fill a connector.
type awaitedRequest struct {
	listener *Listener
	ov       *nd.Overlapped
}

// stopAwaiting makes c unused again. It comes before the completion of c's
// GetConnectionRequest, after which the program may use c at once.
func (c *Connector) stopAwaiting() {
	c.update(func() { c.state, c.awaited = unused, awaitedRequest{} })
}

// finishAll completes every pending call with err.
func (l *Listener) finishAll(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.waiters.Len() > 0 {
		l.waiters.Oldest().stopAwaiting()
		l.waiters.FinishOldest(1, err)
	}
}

// Withdraw completes one pending call with err.
func (l *Listener) Withdraw(ov *nd.Overlapped, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c, listed := l.waiters.Tag(ov); listed {
		c.stopAwaiting()
		l.waiters.Withdraw(ov, err)
	}
}

// withdrawClosing cancels the call ov if it still waits to fill c. It may have
// completed meanwhile, and ov may serve another connector by now.
func (l *Listener) withdrawClosing(c *Connector, ov *nd.Overlapped) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if waiting, _ := l.waiters.Tag(ov); waiting == c {
		c.stopAwaiting()
		l.waiters.Withdraw(ov, fault.Closing("connector"))
	}
}
