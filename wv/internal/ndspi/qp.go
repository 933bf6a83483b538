//go:build windows && !386

package ndspi

import (
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/ndabi"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/hardware"
)

type queuePair struct {
	hardware.QueuePair
	device *device
	config wv.QueuePairConfig

	// Lock guards the rest.
	object     *object // nil once released
	route      *hardware.Route
	sges       sgeList
	connection *connection // from a Connect's success, or an Accept's start
}

func (d *device) CreateQueuePair(config wv.QueuePairConfig) (wv.QueuePair, error) {
	q := &queuePair{device: d, config: config}
	q.Init(q, &config)
	// The mlx4 provider finishes a Bind or Invalidate only as GetResults takes its result.
	q.SignalFrom[wv.OpBind], q.SignalFrom[wv.OpInvalidate] = 0, 0
	q.sges.init(max(1, config.MaxInitiatorSge, config.MaxReceiveSge))
	if err := q.replaceObject(); err != nil {
		q.sges.free()
		return nil, err
	}
	return q, nil
}

// replaceObject gives q a new queue pair of the vendor's, unless q has ended. No lock is held.
func (q *queuePair) replaceObject() error {
	id := q.device.lastPairID.Add(1) // its context, which no other has, since results may outlive it
	route := q.NewRoute(uint64(id))
	defer func() {
		if route != nil { // the one that is not in use
			route.Close()
		}
	}()
	q.Lock.Lock()
	defer q.Lock.Unlock()
	if q.HasEnded() { // Its queues may be closed by now.
		return nil
	}
	created, err := q.device.createPair(&q.config, id)
	if err == nil {
		q.release()
		q.object, q.route, route = created, route, q.route
		q.Use(q.route)
	}
	return err
}

func (d *device) createPair(config *wv.QueuePairConfig, id uintptr) (created *object, _ error) {
	receiveCQ, sendCQ := address(config.ReceiveCQ.(*completionQueue).object), address(config.InitiatorCQ.(*completionQueue).object)
	sendDepth, sendSge, inlineSize := uintptr(config.InitiatorDepth+hardware.MarkerSlots), uintptr(max(1, config.MaxInitiatorSge)), uintptr(config.InlineSize)
	var status nd.Status
	if config.SRQ != nil {
		created, status = d.adapter.create(ndabi.AdapterCreateQueuePairWithSrq, &ndabi.IIDQueuePair,
			receiveCQ, sendCQ, address(config.SRQ.(*sharedQueue).object), id, sendDepth, sendSge, inlineSize)
	} else {
		created, status = d.adapter.create(ndabi.AdapterCreateQueuePair, &ndabi.IIDQueuePair,
			receiveCQ, sendCQ, id, uintptr(config.ReceiveDepth), sendDepth, uintptr(config.MaxReceiveSge), sendSge, inlineSize)
	}
	return created, d.check(status, "create a queue pair for %d Receives and %d other requests, with %d inline bytes",
		config.ReceiveDepth, config.InitiatorDepth, config.InlineSize)
}

// renew replaces the vendor's queue pair after a failed Connect, which may have spent it.
func (q *queuePair) renew(spent *object) {
	// The old one must be rid of the Receives before the new one gets them.
	_ = spent.call(ndabi.QPFlush) // It fails only if the device is gone.
	q.Await(hardware.FlushLimit, func() bool { return q.HasEnded() || !q.AwaitsReceives() })
	if err := q.replaceObject(); err != nil {
		q.Lock.Lock()
		defer q.Lock.Unlock()
		q.End(hardware.Certain, fault.About("a failed Connect spent the queue pair", err))
	}
}

func (q *queuePair) setConnecting(connecting bool) {
	q.Lock.Lock()
	defer q.Lock.Unlock()
	q.SetConnecting(connecting)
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
