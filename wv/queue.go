package wv

import (
	"sync"

	"github.com/netdirect-go/netdirect/nd"
)

// A CompletionQueue is where a device reports finished work. Completions go
// straight to the owner of their queue pair, which keeps the results.
type CompletionQueue interface {
	// Poll delivers the completions that are ready, and reports whether any
	// work moved; if none did, none was ready. It never waits for the device or
	// the peer. No lock is held. It may run beside or after Close.
	Poll() bool
	// PollNext is Poll in steps, for a caller that wants the completions handed
	// to it. The first step is 0, and each call returns the next, or 0 after the
	// last. If ready is not nil, the caller runs Progress on its queue pair.
	PollNext(step int) (ready QueuePairOwner, next int, moved bool)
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
	Lock          *sync.Mutex
	Owner         SharedReceiveQueueOwner
}

// A SharedReceiveQueue holds Receives for many queue pairs. Each completes
// through the queue pair that took it.
type SharedReceiveQueue interface {
	// Post adds one Receive. The lock is held.
	Post(request *Request) error
	// Grow makes room for depth Receives, more than ever before. The lock is held.
	Grow(depth int) error
	// Arm asks, once, that completions be delivered without a poll as soon as
	// fewer than threshold Receives are left, which may be so already. The
	// owner counts them itself. A Low that is due by now comes before Arm returns.
	// No lock is held. It may run beside or after Close.
	Arm(threshold int) error
	// Close drops the Receives that are left. No lock is held.
	Close() error
}

// A SharedReceiveQueueOwner hears of a shared receive queue's events. No lock
// may be held.
type SharedReceiveQueueOwner interface {
	// Low reports that the device's count fell below the armed threshold.
	Low()
	// Failed reports a fault.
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

	Lock  *sync.Mutex
	Owner QueuePairOwner
}

// A QueuePair moves work requests. A post cannot be refused: what the device
// cannot take yet waits in the provider, and what it never will fails the
// queue pair. Nothing is posted after Stop or the owner's Failed.
type QueuePair interface {
	// PostSend starts the chain of initiator requests from first to last, on
	// an established connection. Reads and atomics beyond the negotiated limit wait
	// their turn. The lock is held.
	PostSend(first, last *Request)
	// PostReceive adds one Receive. The lock is held.
	PostReceive(request *Request)
	// Progress moves what work it can without waiting. In place of calls of the
	// owner's CompleteRun, it may return a run of each queue: the oldest outstanding
	// requests, in their order, which have all succeeded. Unless room is 0, the caller
	// has room for that many initiator results, and a provider that returns no Receives
	// may keep any more for the next poll. The lock is held.
	Progress(room int) (initiated, received *Request, moved bool)
	// Stop ends the connection in order, if there is one, and leads to the
	// owner's Drained, at once or in bounded time without a poll. It may be called
	// again, and also from within the owner's CompleteRun. The lock is held.
	Stop()
	// Close frees a queue pair that has drained. No lock is held.
	Close() error
}

// A QueuePairOwner hears what becomes of a queue pair's requests. The provider
// holds the lock while it calls a method.
type QueuePairOwner interface {
	// CompleteRun returns a run: requests of the initiator queue, or else Receives,
	// linked from first and with their outcomes. Each request is returned at most
	// once, in any order. A silent success may be reported late, but no later than
	// the next request that is not silent; a queue full of silent requests must come
	// to report some to Progress or a poll. A request that the queue pair's end
	// flushed is nd.Canceled. Any other failure comes after Failed.
	CompleteRun(first *Request)
	// Complete is CompleteRun for one request.
	//
	// Deprecated: Use CompleteRun.
	Complete(c Completion)
	// Operands returns those of an outstanding atomic.
	Operands(request *Request) Operands
	// Failed reports that the connection is over, and why: with
	// nd.ConnectionDisconnected if the peer ended it in order. The provider
	// goes on as for Stop. The first cause counts.
	Failed(cause error)
	// Drained reports, once, that the provider has let go of every request and
	// buffer. The owner cancels the requests that did not complete, except for
	// those taken from a shared receive queue, which the provider must return.
	Drained()
}
