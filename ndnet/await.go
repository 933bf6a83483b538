package ndnet

import (
	"sync/atomic"
	"time"

	"github.com/netdirect-go/netdirect/internal/base/spin"
)

// A caller that has waited this long is taken to be idle. Nobody wakes it just
// to poll, or idle connections would slow a busy one.
const idleTime = 10 * time.Millisecond

// A waiter is the one caller that may be blocked on one direction of a connection.
type waiter struct {
	blocked atomic.Bool // set and cleared under the connection's lock
	wake    chan struct{}

	// The poller's lock guards the rest.
	asleep, listed bool
	since          time.Time // of the first sleep in this wait
	newer, older   *waiter
}

// await returns once w is blocked no more.
//
// One blocked caller at a time leads: it polls for all, so that its own result
// reaches it with no hand-off. The others sleep. A leader that has woken one makes
// way for it, and the last of the woken sees to it that somebody leads.
//
// A caller that expects no prompt result does not start the polling.
func (p *poller) await(w *waiter, expectsPrompt bool) {
	p.mu.Lock()
	w.since = time.Time{}
	idle := !expectsPrompt && !p.spinning && !p.led
	if idle {
		p.arm()
	}
	for w.blocked.Load() {
		if idle || p.led || p.woken.Load() > 0 {
			p.sleep(w)
			if idle {
				p.budget.Slept(time.Since(w.since))
			}
			idle = false
			continue
		}
		p.led = true
		p.turns++
		p.mu.Unlock()
		idle = p.lead(w)
		p.mu.Lock()
		p.led, p.spinning = false, true
		if idle {
			p.arm()
		}
	}
	if p.spinning && !p.led && p.woken.Load() == 0 {
		p.promote()
	}
	p.mu.Unlock()
}

// lead polls until w or another caller can go on, or the queue has fallen idle.
func (p *poller) lead(w *waiter) (idle bool) {
	return !p.budget.Spin(func() spin.Outcome {
		outcome := spin.Idle
		if p.polling.TryLock() {
			if p.poll() > 0 {
				outcome = spin.Moved
			}
			p.polling.Unlock()
		}
		if !w.blocked.Load() || p.woken.Load() > 0 {
			return spin.Done
		}
		return outcome
	})
}

// sleep drops the lock until somebody wakes w.
func (p *poller) sleep(w *waiter) {
	if w.since.IsZero() {
		w.since = time.Now()
	}
	w.asleep, w.listed, w.older = true, true, p.sleepers
	if p.sleepers = w; w.older != nil {
		w.older.newer = w
	}
	p.mu.Unlock()
	<-w.wake
	p.mu.Lock()
	p.woken.Add(-1)
}

// promote wakes a sleeper to lead. If all are idle, it leaves them to the caller's
// next wait, or to the watcher's next look.
func (p *poller) promote() {
	for w := p.sleepers; w != nil; w = p.sleepers {
		if time.Since(w.since) < idleTime {
			p.wake(w)
			return
		}
		p.unlist(w)
	}
}

// unblock ends w's wait, if there is one. The connection's lock is held.
func (p *poller) unblock(w *waiter) {
	if !w.blocked.Load() {
		return
	}
	w.blocked.Store(false)
	p.mu.Lock()
	if w.asleep {
		p.wake(w)
	}
	p.mu.Unlock()
}

func (p *poller) wake(w *waiter) {
	if w.listed {
		p.unlist(w)
	}
	w.asleep = false
	p.woken.Add(1)
	w.wake <- struct{}{}
}

func (p *poller) unlist(w *waiter) {
	if w.older != nil {
		w.older.newer = w.newer
	}
	if w.newer != nil {
		w.newer.older = w.older
	} else {
		p.sleepers = w.older
	}
	w.listed, w.newer, w.older = false, nil, nil
}
