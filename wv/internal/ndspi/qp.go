//go:build windows && !386

package ndspi

import (
	"github.com/netdirect-go/netdirect/internal/ndabi"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/hardware"
)

type queuePair struct {
	hardware.QueuePair
	device *device
	route  *hardware.Route

	// Lock guards the rest.
	object     *object // nil once released
	sges       sgeList
	connection *connection // from a Connect's success, or an Accept's start
}

func (d *device) CreateQueuePair(config wv.QueuePairConfig) (wv.QueuePair, error) {
	q := &queuePair{device: d}
	id := d.lastPairID.Add(1) // its context, which no other has, since results may outlive it
	receiveCQ, sendCQ := address(config.ReceiveCQ.(*completionQueue).object), address(config.InitiatorCQ.(*completionQueue).object)
	sendDepth, sendSge, inlineSize := uintptr(config.InitiatorDepth+hardware.MarkerSlots), max(1, config.MaxInitiatorSge), uintptr(config.InlineSize)
	var status nd.Status
	if config.SRQ != nil {
		q.object, status = d.adapter.create(ndabi.AdapterCreateQueuePairWithSrq, &ndabi.IIDQueuePair,
			receiveCQ, sendCQ, address(config.SRQ.(*sharedQueue).object), id, sendDepth, uintptr(sendSge), inlineSize)
	} else {
		q.object, status = d.adapter.create(ndabi.AdapterCreateQueuePair, &ndabi.IIDQueuePair,
			receiveCQ, sendCQ, id, uintptr(config.ReceiveDepth), sendDepth, uintptr(config.MaxReceiveSge), uintptr(sendSge), inlineSize)
	}
	err := d.check(status, "create a queue pair for %d Receives and %d other requests, with %d inline bytes",
		config.ReceiveDepth, config.InitiatorDepth, config.InlineSize)
	if err != nil {
		return nil, err
	}
	q.sges.init(max(sendSge, config.MaxReceiveSge))
	q.Init(q, &config)
	q.route = q.NewRoute(uint64(id))
	q.Lock.Lock()
	defer q.Lock.Unlock()
	q.Use(q.route)
	return q, nil
}

// retain returns the vendor's queue pair for a handshake, during which q may be closed.
func (q *queuePair) retain() (*object, error) {
	q.Lock.Lock()
	defer q.Lock.Unlock()
	if q.HasEnded() {
		return nil, hardware.ErrEnded
	}
	q.object.retain()
	return q.object, nil
}

// release gives up the vendor's queue pair, if that has not happened. The lock is held.
func (q *queuePair) release() {
	if q.object != nil {
		q.object.release()
		q.object = nil
	}
}

func (q *queuePair) Close() error {
	q.Lock.Lock()
	q.release()
	q.Lock.Unlock()
	q.route.Close()
	q.sges.free()
	return nil
}
