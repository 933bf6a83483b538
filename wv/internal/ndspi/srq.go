//go:build windows && !386

package ndspi

import (
	"slices"
	"sync"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/ndabi"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// A sharedQueue gives each Receive a context of its own ID and the request's slot.
// The contexts of other requests have 0 in place of such an ID.
type sharedQueue struct {
	device *device
	owner  wv.SharedReceiveQueueOwner
	id     uint32

	lock     *sync.Mutex // the owner's; guards the rest
	object   *object     // nil once closed
	sges     sgeList
	requests []*wv.Request // by slot
	posted   int
	cqs      map[*completionQueue]int // where its Receives complete, and through how many queue pairs

	vendorThreshold int
	threshold       int             // 0 unless armed
	notify          *overlappedCall // nil unless pending
	watcher         sync.WaitGroup
	// The vendor counts a Receive as taken before its result exists. From its
	// Notify until the results have caught up, each is delivered at once.
	eager bool
}

func (d *device) CreateSharedReceiveQueue(config wv.SharedReceiveQueueConfig) (wv.SharedReceiveQueue, error) {
	maxSge := max(1, config.MaxSge)
	created, status := d.adapter.create(ndabi.AdapterCreateSharedReceiveQueue, &ndabi.IIDSharedReceiveQueue,
		d.file(), uintptr(config.Depth), uintptr(maxSge), 0, 0, 0)
	if err := d.check(status, "create a shared receive queue of depth %d with %d SGEs", config.Depth, maxSge); err != nil {
		return nil, err
	}
	s := &sharedQueue{
		device: d, owner: config.Owner, id: d.lastSharedID.Add(1), lock: config.Lock, object: created,
		requests: make([]*wv.Request, config.Depth), cqs: map[*completionQueue]int{},
	}
	s.sges.init(maxSge)
	d.sharedQueues.Store(s.id, s)
	return s, nil
}

// sharedQueueOf returns the open queue that a request's context belongs to, or nil.
func (d *device) sharedQueueOf(context uintptr) *sharedQueue {
	found, _ := d.sharedQueues.Load(uint32(context >> 32))
	s, _ := found.(*sharedQueue)
	return s
}

func (s *sharedQueue) Post(request *wv.Request) error {
	if err := s.post(request); err != nil {
		return err
	}
	s.requests[request.Slot] = request
	s.posted++
	return nil
}

func (s *sharedQueue) post(request *wv.Request) error {
	sges, count := s.sges.stage(request)
	if status := s.object.call(ndabi.SRQReceive, uintptr(s.id)<<32|uintptr(request.Slot), sges, count); status.Failed() {
		return s.device.check(status, "post a shared Receive")
	}
	return nil
}

// take returns the Receive that has completed, or nil if context names none.
func (s *sharedQueue) take(context uintptr) *wv.Request {
	s.lock.Lock()
	defer s.lock.Unlock()
	request := s.lookUp(context)
	if request == nil {
		return nil
	}
	s.requests[request.Slot] = nil
	if s.posted--; s.posted < s.threshold {
		s.threshold = 0
		s.setEager(false)
	}
	return request
}

func (s *sharedQueue) lookUp(context uintptr) *wv.Request {
	if slot := int(uint32(context)); slot < len(s.requests) {
		return s.requests[slot]
	}
	return nil
}

// repost keeps a Receive in use whose result came too late for its queue pair.
func (s *sharedQueue) repost(context uintptr) {
	s.lock.Lock()
	defer s.lock.Unlock()
	if request := s.lookUp(context); request != nil {
		if err := s.post(request); err != nil {
			s.device.log.Warn("shared Receive lost", "error", err)
		}
	}
}

func (s *sharedQueue) Grow(depth int) error {
	if err := s.device.check(s.object.call(ndabi.SRQModify, uintptr(depth), 0), "grow a shared receive queue to a depth of %d", depth); err != nil {
		return err
	}
	s.requests = slices.Grow(s.requests, depth-len(s.requests))[:depth]
	return nil
}

func (s *sharedQueue) Arm(threshold int) error {
	s.lock.Lock()
	defer s.lock.Unlock()
	if s.object == nil {
		return nil
	}
	if threshold != s.vendorThreshold {
		status := s.object.call(ndabi.SRQModify, 0, uintptr(threshold))
		if err := s.device.check(status, "give a shared receive queue a threshold of %d", threshold); err != nil {
			return err
		}
		s.vendorThreshold = threshold
	}
	s.threshold = threshold
	if s.notify == nil && !s.eager {
		notify := s.device.port.start(s.object, ndabi.SRQNotify, nil)
		s.notify = notify
		s.watcher.Go(func() { s.watch(notify) })
	}
	for c := range s.cqs { // The vendor may speak up only when it takes the next Receive.
		c.nudge()
	}
	return nil
}

func (s *sharedQueue) watch(notify *overlappedCall) {
	<-notify.done()
	s.lock.Lock()
	s.notify = nil
	s.setEager(s.threshold > 0)
	s.lock.Unlock()
	if status := notify.status; status.Failed() && status != nd.Canceled {
		s.owner.Failed(fault.About("the shared receive queue has failed", s.device.check(status, "watch it")))
	}
}

func (s *sharedQueue) setEager(eager bool) {
	if eager == s.eager {
		return
	}
	s.eager = eager
	for c, pairs := range s.cqs {
		if !eager {
			pairs = -pairs
		}
		c.eager.Add(int32(pairs))
		c.nudge()
	}
}

// countPairs records that more or fewer queue pairs complete Receives in c.
func (s *sharedQueue) countPairs(c *completionQueue, change int) {
	s.lock.Lock()
	defer s.lock.Unlock()
	if s.cqs[c] += change; s.cqs[c] == 0 {
		delete(s.cqs, c)
	}
	if s.eager {
		c.eager.Add(int32(change))
		c.nudge()
	}
}

func (s *sharedQueue) Close() error {
	s.device.sharedQueues.Delete(s.id)
	s.lock.Lock()
	queue, notify := s.object, s.notify
	s.object, s.requests = nil, nil
	s.lock.Unlock()
	notify.cancel()
	s.watcher.Wait()
	queue.release()
	s.sges.free()
	return nil
}
