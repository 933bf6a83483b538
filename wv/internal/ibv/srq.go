//go:build linux

package ibv

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/verbs"
)

type sharedQueue struct {
	device   *device
	owner    wv.SharedReceiveQueueOwner
	life     lifetime
	srq      *verbs.SRQ
	capacity atomic.Int32
	pins     runtime.Pinner // the receiver

	lock     *sync.Mutex // the owner's
	receiver *verbs.Receiver
	requests []*wv.Request // by slot
	losses   *lossTracker  // nil unless the device drops Receives

	mu  sync.Mutex
	cqs map[*completionQueue]int // where its Receives complete, and through how many channels
}

func (d *device) CreateSharedReceiveQueue(config wv.SharedReceiveQueueConfig) (wv.SharedReceiveQueue, error) {
	maxSge := max(1, config.MaxSge)
	srq, capacity, err := d.pd.CreateSRQ(config.Depth, maxSge)
	if err != nil {
		return nil, d.cannot(fmt.Sprintf("create a shared receive queue of depth %d with %d SGEs", config.Depth, maxSge), err)
	}
	s := &sharedQueue{
		device: d, owner: config.Owner, srq: srq, lock: config.Lock,
		requests: make([]*wv.Request, config.Depth),
		cqs:      map[*completionQueue]int{},
	}
	s.receiver = srq.NewReceiver(&s.pins, maxSge)
	if d.traits.rxe {
		s.losses = newLossTracker(config.Depth)
	}
	s.capacity.Store(int32(capacity))
	s.life.begin(d, func() error {
		s.pins.Unpin()
		d.subscribers.remove(verbs.HandleOf(srq))
		return d.freed("a shared receive queue", srq.Destroy())
	})
	d.subscribers.add(verbs.HandleOf(srq), s)
	return s, nil
}

func (s *sharedQueue) Post(request *wv.Request) error {
	if outcome := s.receiver.Post(newID(receiveWork, request.Slot), s.device.stageReceive(s.receiver, request)); outcome != verbs.Posted {
		return s.device.cannot("post a shared Receive", outcome.Err())
	}
	s.requests[request.Slot] = request
	if s.losses != nil {
		s.losses.notePost(request.Slot)
	}
	return nil
}

// take returns the request that has completed in a slot.
func (s *sharedQueue) take(ch *channel, slot uint32) *wv.Request {
	s.lock.Lock()
	request := s.requests[slot]
	s.requests[slot] = nil
	if s.losses != nil && request != nil {
		s.postAgain(s.losses.noteCompletion(ch, slot))
	}
	s.lock.Unlock()
	return request
}

// admit comes before ch can take a Receive. It does nothing on a nil queue, nor does dismiss.
func (s *sharedQueue) admit(ch *channel) {
	if s != nil && s.losses != nil {
		s.lock.Lock()
		defer s.lock.Unlock()
		s.losses.noteStart(ch)
	}
}

// dismiss comes once no more of ch's completions will be taken.
func (s *sharedQueue) dismiss(ch *channel) {
	if s != nil && s.losses != nil {
		s.lock.Lock()
		defer s.lock.Unlock()
		s.postAgain(s.losses.noteEnd(ch))
	}
}

// postAgain returns lost Receives to the device, for other messages to use.
func (s *sharedQueue) postAgain(slots []uint32) {
	for _, slot := range slots {
		_ = s.Post(s.requests[slot]) // It has room, so only a device that is gone refuses.
	}
}

func (s *sharedQueue) Grow(depth int) error {
	if capacity := int(s.capacity.Load()); depth > capacity {
		if !s.device.traits.srqResize {
			return fault.New(nd.NotSupported,
				"%s cannot grow a shared receive queue from a depth of %d to %d; create it as deep as it will need to be",
				s.device.name, capacity, depth)
		}
		if err := s.srq.Resize(depth); err != nil {
			return s.device.cannot(fmt.Sprintf("grow a shared receive queue to a depth of %d", depth), err)
		}
		s.capacity.Store(int32(depth))
	}
	s.requests = slices.Grow(s.requests, depth-len(s.requests))[:depth]
	if l := s.losses; l != nil {
		l.numbers = append(l.numbers, make([]uint64, depth-len(l.numbers))...)
	}
	return nil
}

func (s *sharedQueue) Arm(threshold int) error {
	if !s.life.hold() {
		return nil
	}
	defer s.life.release()
	s.device.takeEvents()
	if err := s.srq.Arm(min(threshold, int(s.capacity.Load()))); err != nil {
		return s.device.cannot(fmt.Sprintf("watch a shared receive queue for a threshold of %d", threshold), err)
	}
	s.deliver() // the device speaks up only when it takes the next Receive
	return nil
}

// deliver brings the owner's count up to date.
func (s *sharedQueue) deliver() {
	s.mu.Lock()
	cqs := make([]*completionQueue, 0, len(s.cqs))
	for c := range s.cqs {
		cqs = append(cqs, c)
	}
	s.mu.Unlock()
	for _, c := range cqs {
		c.deliver()
	}
}

// countChannels records that more or fewer channels complete Receives in c.
func (s *sharedQueue) countChannels(c *completionQueue, change int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cqs[c] += change; s.cqs[c] == 0 {
		delete(s.cqs, c)
	}
}

func (s *sharedQueue) notice(event verbs.EventType) {
	switch event {
	case verbs.EventSRQLimit:
		s.owner.Low() // at once, so that Arm leaves no news behind for a later waiter
		s.device.work.Go(s.deliver)
	case verbs.EventSRQError:
		s.device.work.Go(func() {
			s.owner.Failed(fault.New(nd.InternalError, "%s reports a fault of the shared receive queue", s.device.name))
		})
	}
}

func (s *sharedQueue) Close() error { return s.life.close() }
