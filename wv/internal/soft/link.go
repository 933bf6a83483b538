package soft

// A Link moves the messages of one queue pair. No method blocks, and all but Ready run
// under the queue pair's lock.
type Link interface {
	parts() *Parts // from embedding them

	// Transmit sends a bounded amount of what is waiting. Call it only while a request HasWaiting.
	// If it may hold the latest request back until the next call, and does, it must be Ready soon.
	Transmit(mayHold bool)
	// Poll receives a bounded amount, and then transmits. It reports whether anything moved.
	//
	// Both stop once the Ending has begun, and call the pair's Again if they leave work
	// that no event will announce. A fault in registered memory may end either at any
	// copy, after which the link gets only End.
	Poll() (moved bool)
	// Ready reports cheaply, without the lock, whether a Poll might find work.
	// It may be called after End.
	Ready() bool
	// Sleep arranges for a call of the pair's Serve when there is work, until Wake.
	// If there is some already, it calls Again.
	Sleep()
	Wake()
	// End tells the peer and lets go of the queue pair. It must Recheck any
	// memory that it still touches.
	End(end End)
	// Backlog is for Status, and changes nothing. It is not called after End.
	Backlog() Backlog
}

// A LendingLink is a Link whose two ends also copy to and from each other's memory directly.
type LendingLink interface {
	// DirectTraffic returns what the two have copied so. The lock is held.
	DirectTraffic() (sent, received Tally)
	// AwaitRecall follows End, and returns once the peer can copy no more. No lock is held.
	AwaitRecall()
}
