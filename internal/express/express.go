// Package express is the shortcut between the software engine and the table of
// requests. Only those two know of it, so it is no part of package wv.
package express

import "github.com/netdirect-go/netdirect/wv"

// A Queue is a wv.CompletionQueue whose messages arrive so fast that a stop
// in the owner's ring of results would be a fair part of their latency.
type Queue interface {
	// PollExpress is Poll that may also return what one Handover returned.
	PollExpress() (arrival Arrival, moved bool)
}

// An Owner is the wv.QueuePairOwner that goes with a Queue. It also
// takes completions in runs, for less than they cost one by one.
type Owner interface {
	// Handover is Complete for the oldest Receive of a queue pair without an SRQ,
	// which has succeeded during a PollExpress of its completion queue. If no
	// result is ahead of it, it returns its result in place of keeping it.
	Handover(c wv.Completion) Arrival
	// CompleteReceives is Complete for the count oldest Receives of a queue pair
	// without an SRQ. Each has succeeded, unsolicited, and the provider has set
	// its Length to that of its message.
	CompleteReceives(count int)
	// CompleteSends is Complete for count Sends and Writes that have succeeded,
	// linked from first. It returns the Next of the last.
	CompleteSends(first *wv.Request, count int) *wv.Request
}

// An Arrival is the result of a successful Receive, small enough to stay in
// registers. The zero value is none.
type Arrival struct {
	QueuePairContext *any
	RequestContext   any
	Length           int
}
