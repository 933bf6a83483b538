package soft

import (
	"time"

	"github.com/netdirect-go/netdirect/internal/base/spin"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/sglist"
)

// A Receiver finds the Receive for each Send of the peer's, and moves the cursors of their queue.
type Receiver struct {
	queue    *wv.WorkQueue
	access   *access
	ending   *Ending
	pair     *QueuePair
	srq      *sharedReceiveQueue // may be nil
	placed   int                 // of the arriving Send
	received Tally

	isWaiting    bool
	isPeerGone   bool
	waitingFor   uint64 // 1 + the number of the Receive that a Send last waited for
	waitingSince time.Duration
	late         uint64 // counts the messages that have waited
	patience     time.Duration
	timer        Timer
	awaitsSRQ    bool // is among its waiters; guarded by its lock
}

// IsWaiting reports whether a Send waits for a Receive. The link then acts on no later request
// of the peer's. It gets a pass when a Receive is posted, and must offer the Send again in each.
func (v *Receiver) IsWaiting() bool { return v.isWaiting }

// Offset returns how much of the arriving Send has been placed.
func (v *Receiver) Offset() uint64 { return uint64(v.placed) }

// Next returns the Receive for the arriving Send, with its memory checked and room for length
// more bytes, where its SGEs start. It also returns nil if the Send IsWaiting.
func (v *Receiver) Next(length int) *wv.Request {
	if v.queue.Done == v.queue.Posted && !v.obtain() {
		return nil
	}
	v.access.last = nextReceive
	r := v.queue.At(v.queue.Done)
	if !v.access.checked[wv.OpReceive].Covers(r) {
		if err := v.access.check(r); err != nil {
			v.ending.Fail(r, err)
			return nil
		}
	}
	if length > r.Length {
		v.ending.Refuse(TooLong, "at least %d bytes arrived for a Receive of %d", v.placed+length, v.placed+r.Length)
		v.ending.culprit = r
		return nil
	}
	return r
}

// Placed reports that length bytes of the Send are in r, and that more will follow.
func (v *Receiver) Placed(r *wv.Request, length int) {
	sglist.Skip(r, length)
	v.placed += length
}

// Filled reports that the last length bytes of the Send are in r.
func (v *Receiver) Filled(r *wv.Request, length int, solicited bool) {
	length += v.placed
	v.placed = 0
	r.SetReceived(length, solicited)
	v.received.Count(length)
	v.advance()
}

// HasReceive reports whether there is a Receive for a Write with immediate data. It is
// also false if that IsWaiting.
func (v *Receiver) HasReceive() bool {
	if v.placed > 0 {
		v.ending.Refuse(Malformed, "immediate data arrived in the middle of a Send")
		return false
	}
	return v.queue.Done != v.queue.Posted || v.obtain()
}

// Immediate completes that Receive, once the Write of length bytes has landed.
func (v *Receiver) Immediate(immediate uint32, length int, solicited bool) {
	r := v.queue.At(v.queue.Done)
	r.SetReceived(length, solicited)
	r.SetImmediate(immediate)
	v.advance()
}

func (v *Receiver) advance() {
	q := v.queue
	q.Started, q.Done = q.Done+1, q.Done+1
}

// obtain is for a message that finds the queue empty. It gets a Receive from elsewhere, or else
// has the message wait for as long as it may.
func (v *Receiver) obtain() bool {
	if supply := v.pair.supply; supply != nil {
		v.isWaiting = !supply(v.isPeerGone)
		return !v.isWaiting
	}
	if v.srq != nil {
		if v.queue.IsFull() {
			v.pair.owner.Completed(nil)
		}
		if v.srq.take(v) {
			return true
		}
	}
	v.isWaiting, v.queue.SkipPostReceive = true, false
	if next := v.queue.Done + 1; v.waitingFor != next {
		v.waitingFor, v.waitingSince, v.late = next, spin.Now(), v.late+1
	}
	if v.pair.device.Options.Strict {
		v.ending.Refuse(NoReceive, "strict mode allows no wait")
	} else if v.srq == nil {
		v.limitWait()
	}
	return false
}

func (v *Receiver) limitWait() {
	if left := v.patience - (spin.Now() - v.waitingSince); left > 0 {
		v.timer.Start(v.pair, left, func() {}) // its pass comes back here
	} else {
		v.ending.Refuse(NoReceive, "none was posted within %v", v.patience)
	}
}

// stopWaiting follows a pass in which a Send has found its Receive, and the end.
func (v *Receiver) stopWaiting() {
	v.queue.SkipPostReceive = true
	if v.srq != nil {
		v.srq.leave(v)
	}
}
