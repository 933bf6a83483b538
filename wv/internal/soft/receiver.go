package soft

import (
	"time"

	"github.com/netdirect-go/netdirect/internal/base/spin"
	"github.com/netdirect-go/netdirect/wv"
)

// A Receiver finds the Receive for each Send of the peer's, and moves the cursors of their queue.
type Receiver struct {
	// Offset is how much of the arriving Send has been placed. The link advances it.
	Offset int

	queue    *wv.WorkQueue
	access   *access
	pair     *QueuePair
	srq      *sharedReceiveQueue // may be nil
	received Tally

	isWaiting    bool
	waitingSince time.Duration // 0 once a Receive has been posted for the Send
	patience     time.Duration
	timer        Timer
	awaitsSRQ    bool // is among its waiters; guarded by its lock
}

// IsWaiting reports whether a Send waits for a Receive. The link then acts on no later request
// of the peer's. It gets a pass when a Receive is posted, and must offer the Send again in each.
func (v *Receiver) IsWaiting() bool { return v.isWaiting }

// Oldest returns the slot of the oldest Receive, if there is one. The link may fill that
// with length more bytes if it Fits, and must otherwise ask Next.
func (v *Receiver) Oldest() *wv.Request {
	v.access.last = nextReceive
	return v.queue.At(v.queue.Done)
}

// Fits is a quick test that Next would return r.
func (v *Receiver) Fits(r *wv.Request, length int) bool {
	return v.queue.Done != v.queue.Posted && v.Offset+length <= r.Length && v.access.checked[wv.OpReceive].covers(r.SGList)
}

// Next returns the Receive for the arriving Send, with its memory checked and room for
// length more bytes. It also returns nil if the Send IsWaiting.
func (v *Receiver) Next(length int) *wv.Request {
	if v.queue.Done == v.queue.Posted && !v.obtain() {
		return nil
	}
	if r := v.Oldest(); v.Fits(r, length) || v.check(r, length) {
		return r
	}
	return nil
}

func (v *Receiver) check(r *wv.Request, length int) bool {
	ending := &v.pair.ending
	if err := v.access.check(r); err != nil {
		ending.Fail(r, err)
	} else if length > r.Length-v.Offset {
		ending.Refuse(TooLong, "at least %d bytes arrived for a Receive of %d", v.Offset+length, r.Length)
		ending.culprit = r
	}
	return !ending.Begun()
}

// Filled completes r, which holds all of a Send.
func (v *Receiver) Filled(r *wv.Request, solicited bool) {
	length := v.Offset
	v.Offset = 0
	r.SetReceived(length, solicited)
	v.received.Count(length)
	v.advance()
}

// HasReceive reports whether there is a Receive for a Write with immediate data. It is
// also false if that IsWaiting.
func (v *Receiver) HasReceive() bool {
	if v.Offset > 0 {
		v.pair.ending.Refuse(Malformed, "immediate data arrived in the middle of a Send")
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

// obtain is for a message that finds the queue empty. It takes a shared Receive, or else
// has the message wait for as long as it may.
func (v *Receiver) obtain() bool {
	if v.srq != nil {
		if v.queue.IsFull() {
			v.pair.owner.Completed(nil)
		}
		if v.srq.take(v) {
			return true
		}
	}
	v.isWaiting, v.queue.SkipPostReceive = true, false
	if v.pair.device.Options.Strict {
		v.pair.ending.Refuse(NoReceive, "strict mode allows no wait")
	} else if v.srq == nil {
		v.limitWait()
	}
	return false
}

func (v *Receiver) limitWait() {
	now := spin.Now()
	if v.waitingSince == 0 {
		v.waitingSince = now
	}
	if left := v.patience - (now - v.waitingSince); left > 0 {
		v.timer.Start(v.pair, left, func() {}) // its pass comes back here
	} else {
		v.pair.ending.Refuse(NoReceive, "it waited %v", v.patience)
	}
}

// stopWaiting follows a pass in which a Send has found its Receive, and the end.
func (v *Receiver) stopWaiting() {
	v.queue.SkipPostReceive = true
	if v.srq != nil {
		v.srq.leave(v)
	}
}
