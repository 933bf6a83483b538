//go:build linux

package ibv

import (
	"context"
	"net/netip"
	"sync"
	"time"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/hardware"
	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/verbs"
)

// lingerLimit bounds the wait for the peer to answer a disconnect.
const lingerLimit = 2 * time.Second

// A stage is how far a connection has come. Each comment says what is needed to tell the peer
// that it has ended.
type stage uint8

const (
	idle        stage = iota // nothing, beyond destroying the ID
	undecided                // a reject: the peer waits for an answer
	accepted                 // the same as idle; after a reject, destroying would wait out the answer's retries
	established              // a disconnect
	over                     // nothing: it has been told
)

// An endpoint is what both ends of a connection have in common.
type endpoint struct {
	device      *device
	id          *verbs.ID
	local, peer netip.AddrPort
	events      chan verbs.CMEvent // the handshake's, of which there are few
	ended       chan struct{}      // closed once nothing more will come from the peer

	mu       sync.Mutex // held around calls on id that may run beside Close
	stage    stage
	endEvent verbs.CMEvent // what closed ended, if the peer did
	pair     *queuePair    // once connected
}

func (d *device) newEndpoint(id *verbs.ID, s stage) *endpoint {
	const mostEvents = 8
	e := &endpoint{device: d, id: id, stage: s, events: make(chan verbs.CMEvent, mostEvents), ended: make(chan struct{})}
	e.local, e.peer = id.Addresses()
	d.children.Add(1)
	d.manager.endpoints.add(id, e)
	return e
}

func (e *endpoint) Addresses() (local, peer netip.AddrPort) { return e.local, e.peer }

func (e *endpoint) notice(event verbs.CMEvent) {
	switch event.Type {
	case verbs.CMAddressResolved, verbs.CMAddressError, verbs.CMRouteResolved, verbs.CMRouteError,
		verbs.CMConnectResponse, verbs.CMEstablished:
		e.enqueue(event)
	case verbs.CMConnectError, verbs.CMUnreachable, verbs.CMRejected, verbs.CMDisconnected:
		e.mu.Lock()
		q := e.pair
		isFirst := e.markEnded()
		if isFirst {
			e.endEvent = event
		}
		e.mu.Unlock()
		e.enqueue(event)
		if isFirst && q != nil {
			q.peerLeft(event)
		}
	}
}

func (e *endpoint) enqueue(event verbs.CMEvent) {
	select {
	case e.events <- event:
	default: // nobody reads them after the handshake
	}
}

func (e *endpoint) markEnded() (isFirst bool) {
	if isFirst = !isClosed(e.ended); isFirst {
		close(e.ended)
	}
	return isFirst
}

// next waits for the handshake's next event.
func (e *endpoint) next(ctx context.Context) (verbs.CMEvent, error) {
	select {
	case event := <-e.events:
		return event, nil
	case <-ctx.Done():
		return verbs.CMEvent{}, fault.Interrupted(ctx)
	case <-e.device.gone:
		return verbs.CMEvent{}, e.device.errRemoved()
	}
}

// join ties the connection and q together, so that the end of either, even one
// in the past, ends the other.
func (e *endpoint) join(q *queuePair, s stage, terms wv.Terms) {
	e.mu.Lock()
	e.pair, e.stage = q, s
	endEvent, peerHasLeft := e.endEvent, isClosed(e.ended)
	e.mu.Unlock()

	q.Lock.Lock()
	hasEnded := q.HasEnded()
	q.endpoint = e
	q.readLimit = e.device.traits.readLimit(terms.Outbound, int(q.size.SendSGE))
	q.SetConnecting(false)
	q.Lock.Unlock()

	if hasEnded {
		e.disconnect()
	} else if peerHasLeft {
		q.peerLeft(endEvent)
	}
}

func (q *queuePair) peerLeft(event verbs.CMEvent) {
	confidence, cause := hardware.Presumed, q.device.errDisconnected()
	switch event.Type {
	case verbs.CMDisconnected:
	case verbs.CMUnreachable: // With the handshake over, it has only one meaning.
		confidence, cause = hardware.Certain, errNeighbourChanged()
	default:
		cause = explainAbort(event)
	}
	q.Lock.Lock()
	defer q.Lock.Unlock()
	q.End(confidence, cause)
}

// disconnect tells the peer, once, that the connection is off, or answers its
// disconnect. Whatever makes that fail has ended the connection too.
func (e *endpoint) disconnect() { _ = e.refuse(nil) }

func (e *endpoint) refuse(privateData []byte) (err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	switch e.stage {
	case undecided:
		err = e.id.Reject(privateData)
		e.markEnded()
	case established:
		if err = e.id.Disconnect(); err != nil {
			e.markEnded()
		}
	}
	e.stage = over
	return err
}

func (e *endpoint) Reject(privateData []byte) error {
	err := e.refuse(privateData)
	switch {
	case err == nil:
		return nil
	case e.device.isGone():
		return e.device.errRemoved()
	}
	return fault.Wrap(err, nd.ConnectionAborted, "the peer has given up already")
}

// noteFirstPacket lets data establish the connection, in case the peer's
// confirmation is lost. It fails, harmlessly, if that has come first.
func (e *endpoint) noteFirstPacket() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.stage == accepted {
		_ = e.id.NoteFirstPacket()
	}
}

func (e *endpoint) Linger(ctx context.Context) error {
	if !e.awaitEnd(ctx.Done()) {
		return fault.Interrupted(ctx)
	}
	return nil
}

// awaitEnd reports false if interrupt, which may be nil, ended the wait.
func (e *endpoint) awaitEnd(interrupt <-chan struct{}) bool {
	select {
	case <-e.ended:
	case <-e.device.gone:
	case <-time.After(lingerLimit):
	case <-interrupt:
		return isClosed(e.ended)
	}
	return true
}

func (e *endpoint) Close() error {
	defer e.device.children.Done()
	e.disconnect()
	e.mu.Lock()
	e.markEnded()
	e.mu.Unlock()
	e.device.manager.endpoints.remove(e.id)
	return e.device.freed("a connection", e.id.Destroy())
}

// holdDeviceQP returns q's deviceQP, for the caller to release, or why it cannot connect.
func (q *queuePair) holdDeviceQP() (*deviceQP, error) {
	q.Lock.Lock()
	defer q.Lock.Unlock()
	if q.HasEnded() {
		return nil, hardware.ErrEnded
	}
	q.qp.life.hold()
	return q.qp, nil
}
