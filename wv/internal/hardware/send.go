package hardware

import (
	"cmp"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// maxSignalInterval bounds how many silent successes one completion reports.
const maxSignalInterval = 256

// sendState is what a queue pair knows of its initiator queue beyond the cursors.
type sendState struct {
	// SignalFrom is the length from which even a silent request must be signalled, by
	// opcode. The driver may lower it after Init.
	SignalFrom [wv.Opcodes]int
	// Urgent counts the completions that the driver needs without a poll. The driver calls
	// Hold when it raises the count.
	Urgent int
	// FirstFailure is the status of the first initiator request or marker that failed, or 0.
	FirstFailure uint32

	// Each request before covered is signalled, or is followed by a signalled request or a marker.
	covered        uint64
	signalInterval uint64 // a silent request is signalled after so many, if there is hidden room
	// The unsignalled requests before confirmed have succeeded. It stops at the first fault.
	confirmed uint64
	faulted   bool

	held       bool // something waits for a completion, so the completion queue has a demand
	awaitsRoom bool // the queue pair is in the line for hidden room

	markerWanted, markerDue bool
}

// CanStart reports whether the initiator queue has a request for the device.
func (q *QueuePair) CanStart() bool { return q.Sends.Started != q.Sends.Posted && !q.HasEnded() }

// Start moves Started past r, which the driver then posts with the ID from StartedID, and
// signalled if IsSignalled. If r is silent and should be signalled all the same, Start
// reports false and leaves it to StartHidden. The two are apart so that this one is inlined.
func (q *QueuePair) Start(r *wv.Request) bool {
	next := q.Sends.Started + 1
	if r.Flags&nd.OpSilentSuccess == 0 {
		r.Mark, q.covered = signalled, next
	} else if r.Mark = 0; next-q.covered >= q.signalInterval || r.Length >= q.SignalFrom[r.Op%wv.Opcodes] {
		return false
	}
	q.Sends.Started = next
	return true
}

// StartHidden starts r with a hidden completion if there is room for that. If there is
// none and r cannot do without, it reports false, and r is held.
func (q *QueuePair) StartHidden(r *wv.Request) bool {
	needed := r.Length >= q.SignalFrom[r.Op]
	if q.sendCQ.room.take(q, needed) {
		r.Mark, q.covered = signalled|hidden, q.Sends.Started+1
	} else if needed {
		q.Hold()
		return false
	}
	q.Sends.Started++
	return true
}

// StartedID returns the ID of the request that was started last.
func (q *QueuePair) StartedID() WorkID { return newID(initiatorQueue, q.Sends.Started-1) }

// IsSignalled reports whether a request that has just been started needs a completion.
func IsSignalled(r *wv.Request) bool { return r.Mark != 0 }

// Withdraw undoes the last count calls of Start, for requests that the device has refused.
func (q *QueuePair) Withdraw(count int) {
	w := q.Sends
	for range count {
		w.Started--
		q.returnRoom(w.At(w.Started))
	}
	q.covered = w.Done
}

func (q *QueuePair) returnRoom(r *wv.Request) {
	if r.Mark&hidden != 0 {
		q.sendCQ.room.give()
	}
}

// Hold says that the next request cannot start yet. The driver's PostSend is then called
// after each of the queue pair's completions, which are delivered without a poll.
func (q *QueuePair) Hold() { q.setHeld(true) }

func (q *QueuePair) setHeld(held bool) {
	if held && !q.held {
		q.sendCQ.addDemands(+1)
	} else if !held && q.held {
		q.sendCQ.addDemands(-1)
	}
	q.held = held
}

// Resume posts what was held, as far as it can go now.
func (q *QueuePair) Resume() {
	if !q.drained {
		q.postWantedMarker()
		q.driver.PostSend()
		q.setHeld(q.markerWanted || q.Urgent > 0 || q.CanStart())
	}
}

func (q *QueuePair) completeSend(c *Completion) {
	number := c.ID.numberFrom(q.Sends.Done)
	if number >= q.Sends.Started {
		return
	}
	r := q.Sends.At(number)
	q.returnRoom(r)
	q.confirm(number)
	if c.Status != 0 {
		q.faulted, q.covered = true, max(q.covered, number+1)
		q.FirstFailure = cmp.Or(q.FirstFailure, c.Status)
		q.completeFailure(r, c)
		return
	}
	if r.Op != wv.OpSend && r.Op != wv.OpWrite {
		q.driver.Succeeded(r)
	}
	r.Mark = succeeded
}

// confirm notes a completion of the request with that number. The unsignalled requests
// before it have succeeded, or they would have had completions of their own by now.
func (q *QueuePair) confirm(number uint64) {
	if !q.faulted {
		q.confirmed = max(q.confirmed, number)
	}
}
