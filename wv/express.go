package wv

// An ExpressQueue is a CompletionQueue whose messages arrive so fast that a stop
// in the owner's ring of results would be a fair part of their latency.
type ExpressQueue interface {
	// PollExpress is Poll that may also return what one Handover returned.
	PollExpress() (arrival Arrival, moved bool)
}

// An ExpressOwner is the QueuePairOwner that goes with an ExpressQueue.
type ExpressOwner interface {
	// Handover is Complete for the oldest Receive of a queue pair without an SRQ,
	// which has succeeded during a PollExpress of its completion queue. If no
	// result is ahead of it, it returns its result in place of keeping it.
	Handover(c Completion) Arrival
}

// An Arrival is the result of a successful Receive, small enough to stay in
// registers. The zero value is none.
type Arrival struct {
	QueuePairContext *any
	RequestContext   any
	Length           int
}
