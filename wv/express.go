package wv

// An ExpressQueue is a CompletionQueue whose messages arrive so fast that a stop
// in the owner's ring of results would be a fair part of their latency.
type ExpressQueue interface {
	// PollExpress is Poll that may also return what one Handover returned.
	PollExpress() (arrival Arrival, moved bool)
}

// An ExpressOwner is the QueuePairOwner that goes with an ExpressQueue. It also
// takes completions in runs, for less than they cost one by one.
type ExpressOwner interface {
	// Handover is Complete for the oldest Receive of a queue pair without an SRQ,
	// which has succeeded during a PollExpress of its completion queue. If no
	// result is ahead of it, it returns its result in place of keeping it.
	Handover(c Completion) Arrival
	// CompleteReceives is Complete for the count oldest Receives of a queue pair
	// without an SRQ. Each has succeeded, unsolicited, and the provider has set
	// its Length to that of its message.
	CompleteReceives(count int)
	// CompleteSends is Complete for count Sends and Writes that have succeeded,
	// linked from first. It returns the Next of the last.
	CompleteSends(first *Request, count int) *Request
}

// An Arrival is the result of a successful Receive, small enough to stay in
// registers. The zero value is none.
type Arrival struct {
	QueuePairContext *any
	RequestContext   any
	Length           int
}
