//go:build linux

package ibv

import (
	"cmp"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/verbs"
)

// A channel is the device's queue pair behind one of ours. There may be several
// in turn, because a failed Connect spends it on iWARP.
type channel struct {
	pair   *queuePair
	life   lifetime
	qp     *verbs.QP
	number uint32
	pins   runtime.Pinner // the Go memory that posts hand to the library

	modifying sync.Mutex            // libraries keep state of their own across a transition
	receiving atomic.Bool           // it may yet complete a Receive of its SRQ
	source    atomic.Pointer[uint8] // the index of its own GID, if its route has one
}

// newChannel makes a channel that takes Receives. The queue pair's queues exist.
func (q *queuePair) newChannel() (*channel, error) {
	d := q.device
	var srq *verbs.SRQ
	if q.shared != nil {
		srq = q.shared.srq
	}
	qp, _, err := d.pd.CreateQP(q.sendCQ.cq, q.receiveCQ.cq, srq, q.size)
	if err != nil {
		return nil, d.cannot(fmt.Sprintf(
			"create a queue pair for %d requests of %d SGEs or %d inline bytes, and %d Receives of %d SGEs",
			q.size.SendDepth-markerSlots, q.size.SendSGE, q.size.Inline, q.size.ReceiveDepth, q.size.ReceiveSGE), err)
	}
	ch := &channel{pair: q, qp: qp, number: qp.Number}
	ch.life.begin(d, ch.destroy)
	for _, c := range q.completionQueues() {
		c.life.hold()
		c.attach(ch)
	}
	if q.shared != nil {
		q.shared.life.hold()
		q.shared.countChannels(q.receiveCQ, +1)
	}
	d.subscribers.add(verbs.HandleOf(qp), ch)

	// The partition key is the connection's to set, once there is one.
	const mask = verbs.QPMaskState | verbs.QPMaskAccess | verbs.QPMaskPKey | verbs.QPMaskPort
	attr := &verbs.QPAttr{State: verbs.QPInit, Access: verbs.AccessRemoteRead | verbs.AccessRemoteWrite, Port: d.port}
	if err := ch.modify(attr, mask); err != nil {
		ch.life.release()
		return nil, d.cannot("initialize a queue pair", err)
	}
	return ch, nil
}

func (ch *channel) destroy() error {
	q := ch.pair
	q.device.subscribers.remove(verbs.HandleOf(ch.qp))
	err := q.device.freed("a queue pair", ch.qp.Destroy())
	ch.pins.Unpin()
	for _, c := range q.completionQueues() {
		c.detach(ch)
		c.life.release()
	}
	if q.shared != nil {
		q.shared.dismiss(ch)
		q.shared.countChannels(q.receiveCQ, -1)
		q.shared.life.release()
	}
	return err
}

func (ch *channel) modify(attr *verbs.QPAttr, mask verbs.QPMask) error {
	ch.modifying.Lock()
	defer ch.modifying.Unlock()
	return ch.qp.Modify(attr, mask)
}

// flush has the device give up on every request.
func (ch *channel) flush() error {
	return ch.modify(&verbs.QPAttr{State: verbs.QPError}, verbs.QPMaskState)
}

// hasFailed reports whether the device has given up by itself.
func (ch *channel) hasFailed() bool {
	ch.modifying.Lock()
	defer ch.modifying.Unlock()
	attr, err := ch.qp.Query(verbs.QPMaskState)
	return err == nil && attr.State == verbs.QPError
}

// offer returns what the peer needs to know of the channel.
func (ch *channel) offer(terms wv.Terms) verbs.Offer {
	const mostRetries = 7
	rnrRetries, _ := ch.pair.rnrPolicy(terms.Tuning)
	return verbs.Offer{
		QPNumber: ch.number, HasSRQ: ch.pair.shared != nil,
		Inbound: uint8(terms.Inbound), Outbound: uint8(terms.Outbound),
		Retries: uint8(cmp.Or(terms.Tuning.RetryCount, mostRetries)), RNRRetries: rnrRetries, PrivateData: terms.PrivateData,
	}
}

// aim points the channel at the peer of id. On iWARP the driver does that itself.
func (ch *channel) aim(id *verbs.ID, terms wv.Terms) error {
	states := []verbs.QPState{verbs.QPInit, verbs.QPReadyToReceive, verbs.QPReadyToSend}
	if ch.pair.device.traits.iwarp {
		states = states[:2]
	}
	ch.pair.shared.admit(ch)
	for _, state := range states {
		attr, mask, err := id.QPAttr(state)
		if err != nil {
			return fault.Wrap(err, nd.ConnectionAborted, "the peer has given up")
		}
		// On iWARP the kernel would allow nothing yet.
		attr.Access = verbs.AccessRemoteWrite
		if terms.Inbound > 0 || ch.pair.device.traits.iwarp {
			attr.Access |= verbs.AccessRemoteRead
		}
		if terms.Inbound > 0 && ch.pair.device.info.AdapterFlags&nd.AdapterAtomics != 0 {
			attr.Access |= verbs.AccessRemoteAtomic
		}
		attr.InboundReads, attr.OutboundReads = uint8(terms.Inbound), uint8(terms.Outbound)
		_, attr.RNRTimer = ch.pair.rnrPolicy(terms.Tuning)
		tuneQueuePair(attr, terms.Tuning)
		if mask&verbs.QPMaskRoute != 0 {
			capRate(&attr.Route, terms.Rate)
			if ch.pair.device.traits.needsGRH {
				makeGlobal(&attr.Route, id.PeerGID)
			}
			if index := attr.Route.GIDIndex; attr.Route.Global {
				ch.source.Store(&index)
			}
		}
		if err := ch.modify(attr, mask); err != nil {
			return ch.pair.device.cannot("point the queue pair at its peer", err)
		}
	}
	ch.receiving.Store(true)
	ch.logRoute()
	return nil
}

func (ch *channel) notice(event verbs.EventType) {
	q := ch.pair
	if event == verbs.EventLastReceive {
		ch.receiving.Store(false)
	}
	q.lock.Lock()
	defer q.lock.Unlock()
	if q.channel != ch {
		return
	}
	switch event {
	case verbs.EventFirstPacket:
		if e := q.accepting; e != nil {
			q.device.work.Go(e.noteFirstPacket)
		}
	case verbs.EventLastReceive:
		q.sawFlush()
	case verbs.EventQPFatal, verbs.EventQPRequestError, verbs.EventQPAccessError:
		if !q.dialing {
			q.end(certain, q.device.explainEvent(event))
		}
	}
}
