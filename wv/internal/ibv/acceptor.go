//go:build linux

package ibv

import (
	"context"
	"time"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/verbs"
)

// muteTime is how long the accepting side holds its requests on siw, unless a message arrives
// first. iWARP requires that side to wait for the peer's first frame. siw neither waits for
// that frame nor reports it, and it fails a Connect if data directly follows the reply.
const muteTime = 200 * time.Millisecond

type acceptor struct {
	*endpoint
	offer wv.Terms
}

func (d *device) newAcceptor(request verbs.CMEvent) *acceptor {
	offer := d.termsIn(request)
	if d.traits.iwarp && d.traits.garblesOffer { // so only the program's limits count
		offer.Inbound, offer.Outbound = d.info.MaxInboundReadLimit, d.info.MaxOutboundReadLimit
	}
	return &acceptor{d.newEndpoint(request.ID, undecided), offer}
}

func (a *acceptor) Offer() wv.Terms { return a.offer }

// Prepare has nothing to do, because the device allocated everything with the queue pair.
func (a *acceptor) Prepare(wv.QueuePair, wv.Terms) error { return nil }

func (a *acceptor) Accept(ctx context.Context, pair wv.QueuePair, terms wv.Terms) (rejectData []byte, err error) {
	q := pair.(*queuePair)
	qp, err := q.holdDeviceQP()
	if err != nil {
		return nil, err
	}
	defer qp.life.release()
	q.setAccepting(a.endpoint)
	defer q.setAccepting(nil)

	if err := a.answer(qp, terms); err != nil {
		return nil, a.device.blameRemoval(err)
	}
	event, err := a.next(ctx)
	if err != nil {
		return nil, err
	}
	// A disconnect can overtake the confirmation, and shows that it was sent.
	if event.Type != verbs.CMEstablished && event.Type != verbs.CMDisconnected {
		return a.device.dataIn(event), explainAbort(event)
	}
	a.join(q, established, terms)
	if a.device.traits.siw {
		time.AfterFunc(muteTime, q.unmute)
	}
	return nil, nil
}

func (a *acceptor) answer(qp *deviceQP, terms wv.Terms) error {
	if err := qp.aim(a.id, terms); err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.stage = accepted
	if err := a.id.Accept(qp.offer(terms)); err != nil {
		return fault.Wrap(err, nd.ConnectionAborted, "the peer has given up")
	}
	return nil
}

func (q *queuePair) setAccepting(e *endpoint) {
	q.Lock.Lock()
	defer q.Lock.Unlock()
	if q.accepting = e; e != nil {
		q.muted = q.device.traits.siw
	}
}

func (q *queuePair) unmute() {
	q.Lock.Lock()
	defer q.Lock.Unlock()
	q.muted = false
	q.Resume()
}
