// Package express is the shortcut between the software engine and the table of
// requests. Only those two know of it, so it is no part of package wv.
package express

import (
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// A Queue is a wv.CompletionQueue whose messages arrive so fast that a stop
// in the owner's ring of results would be a fair part of their cost.
type Queue interface {
	// PollExpress is Poll that may leave a call of CompleteReceives to its caller.
	// If count is above 0, the caller makes up for that call, and then releases
	// the lock of the owner's queue pair, which is still held.
	PollExpress() (owner Owner, count int, moved bool)
}

// A Pair is a wv.QueuePair that can get a small Send on its way before the
// request is written down. The pair's lock is held across both calls.
type Pair interface {
	// SendAhead transmits data as an inline Send, if it can do that at once.
	SendAhead(data []byte, flags nd.OpFlags) bool
	// SentAhead is PostSend for the request of that Send, which has no SGEs.
	SentAhead(r *wv.Request)
}

// An Owner is the wv.QueuePairOwner that goes with a Queue. It also
// takes completions in runs, for less than they cost one by one.
type Owner interface {
	wv.QueuePairOwner
	// UseShortcuts offers the owner two, from now on. Under the lock,
	// adding to receives stands for PostReceive unless it is empty.
	UseShortcuts(pair Pair, receives *FIFO)
	// CompleteReceives is Complete for the count oldest Receives of a queue pair
	// without an SRQ. Each has one SGE and has succeeded, unsolicited, and the
	// provider has set its Length to that of its message.
	CompleteReceives(count int)
	// CompleteSends is Complete for count Sends and Writes that have succeeded,
	// linked from first. It returns the Next of the last.
	CompleteSends(first *wv.Request, count int) *wv.Request
}
