package soft

import "github.com/netdirect-go/netdirect/internal/order"

// After a wait in vain, this many answers are not waited for.
const answersSkipped = 32

// An Answer is a small message that a link expects very soon, because messages
// have been going to and fro in turn. While it is due the link is Ready, so pollers
// wait with the lock taken and the Receive checked. That keeps the lock from
// posters, so it stops when it fails to pay. The lock guards all but Due.
type Answer struct {
	polls   order.Hint // that are left to wait
	skipped int
}

// Due reports whether pollers should wait for the answer.
func (a *Answer) Due() bool { return a.polls.Load() > 0 }

// Expect makes an answer due for some polls.
func (a *Answer) Expect(polls int32) {
	if a.skipped > 0 {
		a.skipped--
	} else {
		a.polls.Store(polls)
	}
}

// Missed counts a poll that found nothing.
func (a *Answer) Missed() {
	if a.Due() && a.polls.Add(-1) == 0 {
		a.skipped = answersSkipped
	}
}

// Forget ends the wait.
func (a *Answer) Forget() { a.polls.Store(0) }
