package hardware

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/netdirect-go/netdirect/internal/base/mutex"
	"github.com/netdirect-go/netdirect/wv"
)

// An SRQDriver is a device's shared receive queue. The queue's lock is held in every call
// but Destroy, which is the last.
type SRQDriver interface {
	PostShared(request *wv.Request, id WorkID) error
	// Used says that the Receive in a slot has completed.
	Used(slot uint32, by *QueuePair)
	// SetSize makes room for that many Receives.
	SetSize(depth int) error
	// RequestEvent asks for one call of Notified, when the device has fewer than threshold
	// Receives left. The call may come earlier.
	RequestEvent(threshold int) error
	Destroy() error
}

// A SharedQueue implements wv.SharedReceiveQueue.
type SharedQueue struct {
	Lock   *mutex.Mutex // the owner's; guards all that changes
	driver SRQDriver
	owner  wv.SharedReceiveQueueOwner
	number uint32 // the queue in its WorkIDs

	requests []*wv.Request // by slot; nil once closed
	posted   int
	cqs      map[*CompletionQueue]int // where its Receives complete, and through how many routes

	threshold int // 0 unless armed
	// A device counts a Receive as used before its completion exists. From its event
	// until the completions have caught up, each is delivered without a poll.
	catchingUp bool
}

var (
	sharedQueues     sync.Map // the open ones, by number
	sharedQueuesMade atomic.Uint32
)

// Init takes over a device's queue.
func (s *SharedQueue) Init(driver SRQDriver, config *wv.SharedReceiveQueueConfig) {
	s.Lock, s.driver, s.owner, s.number = config.Lock, driver, config.Owner, firstSharedQueue+sharedQueuesMade.Add(1)
	s.requests, s.cqs = make([]*wv.Request, config.Depth), map[*CompletionQueue]int{}
	sharedQueues.Store(s.number, s)
}

func (s *SharedQueue) sharedQueue() *SharedQueue { return s }

// Post implements wv.SharedReceiveQueue.
func (s *SharedQueue) Post(request *wv.Request) error {
	err := s.driver.PostShared(request, newID(s.number, uint64(request.Slot)))
	if err == nil {
		s.requests[request.Slot] = request
		s.posted++
	}
	return err
}

// take moves the Receive in a slot to q's receive queue. It returns nil if the slot has none.
func (s *SharedQueue) take(slot uint32, q *QueuePair) *wv.Request {
	s.Lock.Lock()
	defer s.Lock.Unlock()
	request := s.at(slot)
	if request == nil {
		return nil
	}
	s.requests[slot] = nil
	if s.posted--; s.posted < s.threshold {
		s.threshold = 0
		s.setCatchingUp(false)
	}
	s.driver.Used(slot, q)
	return s.owner.Take(request, q.Receives)
}

func (s *SharedQueue) at(slot uint32) *wv.Request {
	if int(slot) < len(s.requests) {
		return s.requests[slot]
	}
	return nil
}

// Repost gives the device a Receive again that it has used in vain. The lock is held.
func (s *SharedQueue) Repost(slot uint32) {
	if request := s.at(slot); request != nil {
		_ = s.driver.PostShared(request, newID(s.number, uint64(slot))) // It has room, so only a device that is gone refuses.
	}
}

// repostShared keeps the shared Receives in use among completions that no queue pair can take.
func repostShared(completions ...Completion) {
	for _, c := range completions {
		if found, isOpen := sharedQueues.Load(c.ID.queue()); isOpen {
			s := found.(*SharedQueue)
			s.Lock.Lock()
			s.Repost(uint32(c.ID))
			s.Lock.Unlock()
		}
	}
}

// Grow implements wv.SharedReceiveQueue.
func (s *SharedQueue) Grow(depth int) error {
	err := s.driver.SetSize(depth)
	if err == nil {
		s.requests = slices.Grow(s.requests, depth-len(s.requests))[:depth]
	}
	return err
}

// Arm implements wv.SharedReceiveQueue.
func (s *SharedQueue) Arm(threshold int) error {
	s.Lock.Lock()
	defer s.Lock.Unlock()
	if s.requests == nil {
		return nil
	}
	s.threshold = threshold
	err := s.driver.RequestEvent(threshold)
	for c := range s.cqs { // A device that is below the threshold already may have no event until it uses another.
		c.armSoon()
	}
	return err
}

// Notified takes the event that RequestEvent asked for. The lock is held.
func (s *SharedQueue) Notified() { s.setCatchingUp(s.threshold > 0) }

func (s *SharedQueue) setCatchingUp(catchingUp bool) {
	if catchingUp == s.catchingUp {
		return
	}
	s.catchingUp = catchingUp
	for c, routes := range s.cqs {
		if !catchingUp {
			routes = -routes
		}
		c.addDemands(routes)
	}
}

// countRoutes records that more or fewer routes complete Receives in c.
func (s *SharedQueue) countRoutes(c *CompletionQueue, change int) {
	s.Lock.Lock()
	defer s.Lock.Unlock()
	if s.cqs[c] += change; s.cqs[c] == 0 {
		delete(s.cqs, c)
	}
	if s.catchingUp {
		c.addDemands(change)
	}
}

// Close implements wv.SharedReceiveQueue.
func (s *SharedQueue) Close() error {
	sharedQueues.Delete(s.number)
	s.Lock.Lock()
	s.requests = nil
	s.Lock.Unlock()
	return s.driver.Destroy()
}
