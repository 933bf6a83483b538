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
	"github.com/netdirect-go/netdirect/wv/internal/hardware"
	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/verbs"
)

// A deviceQP is the device's queue pair behind one of the SDK's. It may be replaced, because a
// failed Connect makes it unusable on iWARP.
type deviceQP struct {
	*verbs.QP
	pair        *queuePair
	life        lifetime
	completions *hardware.Route
	pins        runtime.Pinner // the Go memory that posts hand to the library

	modifying sync.Mutex            // libraries keep state of their own across a transition
	receiving atomic.Bool           // it may yet complete a Receive of its SRQ
	source    atomic.Pointer[uint8] // the index of its own GID, if its route has one
}

// newDeviceQP makes one that takes Receives. The queue pair's queues exist.
func (q *queuePair) newDeviceQP() (*deviceQP, error) {
	d := q.device
	var srq *verbs.SRQ
	if q.shared != nil {
		srq = q.shared.srq
	}
	created, _, err := d.pd.CreateQP(q.sendCQ.cq, q.receiveCQ.cq, srq, q.size)
	if err != nil {
		return nil, d.cannot(fmt.Sprintf(
			"create a queue pair for %d requests of %d SGEs or %d inline bytes, and %d Receives of %d SGEs",
			q.size.SendDepth-hardware.MarkerSlots, q.size.SendSGE, q.size.Inline, q.size.ReceiveDepth, q.size.ReceiveSGE), err)
	}
	qp := &deviceQP{QP: created, pair: q, completions: q.NewRoute(uint64(created.Number))}
	qp.life.begin(d, qp.destroy)
	q.sendCQ.life.hold()
	q.receiveCQ.life.hold()
	if q.shared != nil {
		q.shared.life.hold()
	}
	d.subscribers.add(verbs.HandleOf(created), qp)

	// The partition key is the connection's to set, once there is one.
	const mask = verbs.QPMaskState | verbs.QPMaskAccess | verbs.QPMaskPKey | verbs.QPMaskPort
	attr := &verbs.QPAttr{State: verbs.QPInit, Access: verbs.AccessRemoteRead | verbs.AccessRemoteWrite, Port: d.port}
	if err := qp.modify(attr, mask); err != nil {
		qp.life.release()
		return nil, d.cannot("initialize a queue pair", err)
	}
	return qp, nil
}

func (qp *deviceQP) destroy() error {
	q := qp.pair
	q.device.subscribers.remove(verbs.HandleOf(qp.QP))
	err := q.device.freed("a queue pair", qp.Destroy())
	qp.pins.Unpin()
	qp.completions.Close()
	q.sendCQ.life.release()
	q.receiveCQ.life.release()
	if q.shared != nil {
		q.shared.dismiss(q)
		q.shared.life.release()
	}
	return err
}

func (qp *deviceQP) modify(attr *verbs.QPAttr, mask verbs.QPMask) error {
	qp.modifying.Lock()
	defer qp.modifying.Unlock()
	return qp.Modify(attr, mask)
}

// flush has the device give up on every request.
func (qp *deviceQP) flush() error {
	return qp.modify(&verbs.QPAttr{State: verbs.QPError}, verbs.QPMaskState)
}

// hasFailed reports whether the device has given up by itself.
func (qp *deviceQP) hasFailed() bool {
	qp.modifying.Lock()
	defer qp.modifying.Unlock()
	attr, err := qp.Query(verbs.QPMaskState)
	return err == nil && attr.State == verbs.QPError
}

// offer returns what the peer needs to know of the queue pair.
func (qp *deviceQP) offer(terms wv.Terms) verbs.Offer {
	const mostRetries = 7
	rnrRetries, _ := qp.pair.rnrPolicy(terms.Tuning)
	return verbs.Offer{
		QPNumber: qp.Number, HasSRQ: qp.pair.shared != nil,
		Inbound: uint8(terms.Inbound), Outbound: uint8(terms.Outbound),
		Retries: uint8(cmp.Or(terms.Tuning.RetryCount, mostRetries)), RNRRetries: rnrRetries, PrivateData: terms.PrivateData,
	}
}

// aim configures the queue pair for the peer of id. On iWARP the driver does that itself.
func (qp *deviceQP) aim(id *verbs.ID, terms wv.Terms) error {
	states := []verbs.QPState{verbs.QPInit, verbs.QPReadyToReceive, verbs.QPReadyToSend}
	if qp.pair.device.traits.iwarp {
		states = states[:2]
	}
	qp.pair.shared.admit(qp.pair)
	for _, state := range states {
		attr, mask, err := id.QPAttr(state)
		if err != nil {
			return fault.Wrap(err, nd.ConnectionAborted, "the peer has given up")
		}
		// On iWARP the kernel would allow nothing yet.
		attr.Access = verbs.AccessRemoteWrite
		if terms.Inbound > 0 || qp.pair.device.traits.iwarp {
			attr.Access |= verbs.AccessRemoteRead
		}
		if terms.Inbound > 0 && qp.pair.device.info.AdapterFlags&nd.AdapterAtomics != 0 {
			attr.Access |= verbs.AccessRemoteAtomic
		}
		attr.InboundReads, attr.OutboundReads = uint8(terms.Inbound), uint8(terms.Outbound)
		_, attr.RNRTimer = qp.pair.rnrPolicy(terms.Tuning)
		tuneQueuePair(attr, terms.Tuning)
		if mask&verbs.QPMaskRoute != 0 {
			capRate(&attr.Route, terms.Rate)
			if qp.pair.device.traits.needsGRH {
				makeGlobal(&attr.Route, id.PeerGID)
			}
			if index := attr.Route.GIDIndex; attr.Route.Global {
				qp.source.Store(&index)
			}
		}
		if err := qp.modify(attr, mask); err != nil {
			return qp.pair.device.cannot("point the queue pair at its peer", err)
		}
	}
	qp.receiving.Store(true)
	qp.logRoute()
	return nil
}

func (qp *deviceQP) notice(event verbs.EventType) {
	q := qp.pair
	if event == verbs.EventLastReceive {
		qp.receiving.Store(false)
	}
	q.Lock.Lock()
	defer q.Lock.Unlock()
	if q.qp != qp {
		return
	}
	switch event {
	case verbs.EventFirstPacket:
		if e := q.accepting; e != nil {
			q.device.work.Go(e.noteFirstPacket)
		}
	case verbs.EventLastReceive:
		q.Flushed()
	case verbs.EventQPFatal, verbs.EventQPRequestError, verbs.EventQPAccessError:
		switch {
		case q.IsConnecting():
		case event == verbs.EventQPFatal && q.device.traits.siw:
			q.fatalEvent = true
			q.Flushed()
		default:
			q.End(hardware.Certain, q.device.explainEvent(event))
		}
	}
}
