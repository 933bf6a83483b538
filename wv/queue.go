package wv

import (
	"github.com/netdirect-go/netdirect/internal/base/mutex"
	"github.com/netdirect-go/netdirect/nd"
)

// A Poll is a call of the program's that has room for results. A provider only passes it
// on to the Completed of its queue pairs. It lies on the caller's stack, so nothing may
// keep it after the call, or hand it to another goroutine.
type Poll struct {
	QueueID uint64 // the owner's name for the completion queue
	Results []nd.Result
	Count   int // how many of the results are filled
}

// A CompletionQueue is where a device reports finished work. Results wait in the
// slots of their work queues, and the owner keeps their order.
type CompletionQueue interface {
	// Poll moves the Done of the queue pairs that have finished work, calls their owners'
	// Completed with poll, which may be nil, and reports whether any work moved. It never
	// waits for the device or the peer. No lock is held. It may run beside or after Close.
	Poll(poll *Poll) (moved bool)
	// Arm says that the owner's Awaited has widened. From then on, for as long
	// as something is awaited, the provider delivers completions without being
	// polled, those already waiting included. No lock is held. It may run
	// beside or after Close.
	Arm()
	// Resize changes the depth without losing a completion.
	Resize(depth int) error
	// Affinity returns the processors that take the queue's interrupts.
	Affinity() (nd.Affinity, error)
	Close() error
}

// A CompletionQueueOwner hears of a completion queue's events.
type CompletionQueueOwner interface {
	// Awaited returns the widest event that the program waits for, which is
	// nd.NotifyErrors if it waits for no result. It takes no lock.
	Awaited() nd.NotifyType
	// Failed reports an overrun or a fault. No lock may be held.
	Failed(cause error)
}

// SharedReceiveQueueConfig describes a shared receive queue.
type SharedReceiveQueueConfig struct {
	Depth, MaxSge int
	Lock          *mutex.Mutex
	Owner         SharedReceiveQueueOwner
}

// A SharedReceiveQueue holds Receives for many queue pairs. The one that a message
// uses moves to the receive queue of its queue pair, and completes there.
type SharedReceiveQueue interface {
	// Post adds one Receive, which is the provider's until it calls Take. The lock is held.
	Post(request *Request) error
	// Grow makes room for depth Receives, more than ever before. The lock is held.
	Grow(depth int) error
	// Arm asks, once, that Take be called without a poll until fewer than threshold
	// Receives are left, as soon as the device has used that many, which may be so
	// already. The owner does the counting. No lock is held. It may run beside or after Close.
	Arm(threshold int) error
	// Close drops the Receives that are left. No lock is held.
	Close() error
}

// A SharedReceiveQueueOwner hears of a shared receive queue's events.
type SharedReceiveQueueOwner interface {
	// Take moves a Receive to the end of a queue pair's receive queue, which must not be
	// full, and returns its new slot. The locks of both queues are held.
	Take(request *Request, into *WorkQueue) *Request
	// Failed reports a fault. No lock may be held.
	Failed(cause error)
}

// QueuePairConfig describes a queue pair. With an SRQ, the receive depth and
// SGE count are 0.
type QueuePairConfig struct {
	ReceiveCQ, InitiatorCQ CompletionQueue
	SRQ                    SharedReceiveQueue // may be nil

	ReceiveDepth, InitiatorDepth   int
	MaxReceiveSge, MaxInitiatorSge int
	InlineSize                     int
	// InlineRoom starts the array that holds the bytes of every inline request, which no
	// region covers. It is nil if there is none.
	InlineRoom *byte

	// The work queues. The provider must not touch them after the owner's Drained.
	Sends, Receives *WorkQueue

	Lock  *mutex.Mutex
	Owner QueuePairOwner
}

// A QueuePair moves the requests of two work queues. A post cannot be refused: what the
// device cannot take yet waits in its slot, and what it never will fails the queue pair.
// Nothing is posted after Stop or the owner's Failed.
type QueuePair interface {
	QueuePairInspector
	// PostSend says that the initiator queue's Posted has moved, by one request or a
	// chain, on an established connection. Reads and atomics beyond the negotiated limit
	// wait their turn. The lock is held.
	PostSend()
	// PostReceive says that the receive queue's Posted has moved by one. The lock is held.
	PostReceive()
	// CollectSilent says that the initiator queue is full, and that its oldest request is
	// silent and not done. The provider finds out without waiting what has succeeded, and
	// sees to it that a later call will know more. No lock is held. It may run beside or
	// after Close.
	CollectSilent()
	// Stop ends the connection in order, if there is one, and leads to the
	// owner's Drained, at once or in bounded time without a poll. It may be called
	// again, and also from within the owner's Completed. The lock is held.
	Stop()
	// Close frees a queue pair that has drained. No lock is held.
	Close() error
}

// A QueuePairOwner hears what becomes of a queue pair's requests. The provider
// holds the lock while it calls a method.
//
// Done passes only requests that have succeeded. To report a failure, the provider calls
// Fail on the request that is to blame, if there is one, and then Failed and Drained.
// Only a shared Receive may be passed with nd.Canceled, after Failed or Stop.
type QueuePairOwner interface {
	// Completed says that Done has moved, in either queue. Poll is nil unless a poll is
	// delivering. A provider may leave the call to the next poll for as long as the
	// program is polling. A silent success may be done late, but no later than the
	// next request that is not silent.
	Completed(poll *Poll)
	// Failed reports that the connection is over, and why: with
	// nd.ConnectionDisconnected if the peer ended it in order. The provider
	// goes on as for Stop. The first cause counts.
	Failed(cause error)
	// Drained reports, once, that the provider has let go of every request and buffer.
	// It implies Completed. The owner cancels the requests that are not done.
	Drained()
}
