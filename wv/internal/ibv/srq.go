//go:build linux

package ibv

import (
	"fmt"
	"runtime"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/hardware"
	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/verbs"
)

type sharedQueue struct {
	hardware.SharedQueue
	device *device
	owner  wv.SharedReceiveQueueOwner
	life   lifetime
	srq    *verbs.SRQ
	pins   runtime.Pinner // the receiver

	// Lock guards the rest.
	capacity int
	receiver *verbs.Receiver
	losses   *lossTracker // nil unless the device drops Receives
}

func (d *device) CreateSharedReceiveQueue(config wv.SharedReceiveQueueConfig) (wv.SharedReceiveQueue, error) {
	maxSge := max(1, config.MaxSge)
	srq, capacity, err := d.pd.CreateSRQ(config.Depth, maxSge)
	if err != nil {
		return nil, d.cannot(fmt.Sprintf("create a shared receive queue of depth %d with %d SGEs", config.Depth, maxSge), err)
	}
	s := &sharedQueue{device: d, owner: config.Owner, srq: srq, capacity: capacity}
	s.receiver = srq.NewReceiver(&s.pins, d.traits.minReceiveSGE(), maxSge)
	if d.traits.rxe {
		s.losses = newLossTracker(config.Depth, s.Repost)
	}
	s.Init(s, &config)
	s.life.begin(d, func() error {
		s.pins.Unpin()
		d.subscribers.remove(verbs.HandleOf(srq))
		return d.freed("a shared receive queue", srq.Destroy())
	})
	d.subscribers.add(verbs.HandleOf(srq), s)
	return s, nil
}

func (s *sharedQueue) PostShared(request *wv.Request, id hardware.WorkID) error {
	if outcome := s.receiver.Post(uint64(id), request.SGList); outcome != verbs.Posted {
		return s.device.cannot("post a shared Receive", outcome.Err())
	}
	if s.losses != nil {
		s.losses.notePost(request.Slot)
	}
	return nil
}

func (s *sharedQueue) Used(slot uint32, by *hardware.QueuePair) {
	if s.losses != nil {
		s.losses.noteCompletion(by, slot)
	}
}

// admit is called before q can take a Receive. Both admit and dismiss do nothing on a nil
// queue.
func (s *sharedQueue) admit(q *queuePair) {
	if s != nil && s.losses != nil {
		s.Lock.Lock()
		defer s.Lock.Unlock()
		s.losses.noteStart(&q.QueuePair)
	}
}

// dismiss is called once q will have no more completions.
func (s *sharedQueue) dismiss(q *queuePair) {
	if s != nil && s.losses != nil {
		s.Lock.Lock()
		defer s.Lock.Unlock()
		s.losses.noteEnd(&q.QueuePair)
	}
}

func (s *sharedQueue) SetSize(depth int) error {
	if depth > s.capacity {
		if !s.device.traits.srqResize {
			return fault.New(nd.NotSupported,
				"%s cannot grow a shared receive queue from a depth of %d to %d; create it as deep as it will need to be",
				s.device.name, s.capacity, depth)
		}
		if err := s.srq.Resize(depth); err != nil {
			return s.device.cannot(fmt.Sprintf("grow a shared receive queue to a depth of %d", depth), err)
		}
		s.capacity = depth
	}
	if l := s.losses; l != nil {
		l.numbers = append(l.numbers, make([]uint64, depth-len(l.numbers))...)
	}
	return nil
}

func (s *sharedQueue) RequestEvent(threshold int) error {
	return s.device.cannot(fmt.Sprintf("watch a shared receive queue for a threshold of %d", threshold), s.srq.Arm(min(threshold, s.capacity)))
}

func (s *sharedQueue) notice(event verbs.EventType) {
	switch event {
	case verbs.EventSRQLimit:
		s.Lock.Lock()
		defer s.Lock.Unlock()
		s.Notified()
	case verbs.EventSRQError:
		s.device.work.Go(func() {
			s.owner.Failed(fault.New(nd.InternalError, "%s reports a fault of the shared receive queue", s.device.name))
		})
	}
}

func (s *sharedQueue) Destroy() error { return s.life.close() }
