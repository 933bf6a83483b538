//go:build windows && !386

package ndspi

import (
	"sync"

	"github.com/netdirect-go/netdirect/internal/base/background"
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/ndabi"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/hardware"
)

type sharedQueue struct {
	hardware.SharedQueue
	device  *device
	owner   wv.SharedReceiveQueueOwner
	object  *object
	watcher sync.WaitGroup

	// Lock guards the rest.
	sges   sgeList
	notify *overlappedCall // nil unless pending
}

func (d *device) CreateSharedReceiveQueue(config wv.SharedReceiveQueueConfig) (wv.SharedReceiveQueue, error) {
	maxSge := max(1, config.MaxSge)
	created, err := d.createShared(config.Depth, maxSge)
	if err != nil {
		return nil, err
	}
	s := &sharedQueue{device: d, owner: config.Owner, object: created}
	s.sges.init(maxSge)
	s.Init(s, &config)
	return s, nil
}

func (d *device) createShared(depth, maxSge int) (*object, error) {
	created, status := d.adapter.create(ndabi.AdapterCreateSharedReceiveQueue, &ndabi.IIDSharedReceiveQueue,
		d.file(), uintptr(depth), uintptr(maxSge), 0, 0, 0)
	return created, d.check(status, "create a shared receive queue of depth %d with %d SGEs", depth, maxSge)
}

// canShareReceives makes a trial, because the mlx4 provider reports a depth for queues that it lacks.
func (d *device) canShareReceives() bool {
	created, err := d.createShared(1, 1)
	if err == nil {
		created.release()
	}
	return nd.StatusOf(err) != nd.NotSupported
}

func (s *sharedQueue) PostShared(request *wv.Request, id hardware.WorkID) error {
	sges, count := s.sges.stage(request)
	return s.device.check(s.object.call(ndabi.SRQReceive, uintptr(id), sges, count), "post a shared Receive")
}

func (*sharedQueue) Used(uint32, *hardware.QueuePair) {}

func (s *sharedQueue) SetSize(depth int) error {
	return s.device.check(s.object.call(ndabi.SRQModify, uintptr(depth), 0), "grow a shared receive queue to a depth of %d", depth)
}

func (s *sharedQueue) RequestEvent(threshold int) error {
	err := s.device.check(s.object.call(ndabi.SRQModify, 0, uintptr(threshold)), "give a shared receive queue a threshold of %d", threshold)
	if err == nil && s.notify == nil {
		notify := s.device.port.start(s.object, ndabi.SRQNotify, nil)
		s.notify = notify
		background.GoIn(&s.watcher, func() { s.watch(notify) })
	}
	return err
}

func (s *sharedQueue) watch(notify *overlappedCall) {
	<-notify.done()
	s.Lock.Lock()
	s.notify = nil
	s.Notified()
	s.Lock.Unlock()
	if status := notify.status; status.Failed() && status != nd.Canceled {
		s.owner.Failed(fault.About("the shared receive queue has failed", s.device.check(status, "watch it")))
	}
}

func (s *sharedQueue) Destroy() error {
	s.Lock.Lock()
	notify := s.notify
	s.Lock.Unlock()
	notify.cancel()
	s.watcher.Wait()
	s.object.release()
	s.sges.free()
	return nil
}
