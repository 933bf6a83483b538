package queue

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/netdirect-go/netdirect/internal/base/background"
	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/internal/base/spin"
	"github.com/netdirect-go/netdirect/nd"
)

const (
	// armDelay is how long a queue stays unarmed for a caller that polls it time and again.
	armDelay = time.Millisecond
	// A caller that has slept for one to two such periods counts as idle, and does not keep the queue armed.
	idleTime = 5 * time.Millisecond
	// With this many sleepers and no idle processor, a further caller sleeps too, and leaves the
	// polling to the dispatcher's goroutine. A server with 4 to 8 connections gains a quarter.
	manySleepers = 2
	// A provider looks at its sleeping connections only in one of so many polls.
	pollsPerTurn = 16
)

// A Dispatcher hands the results of a completion queue to a function, in order, while any
// number of goroutines wait for that function to wake them.
//
// A caller polls for as long as the policy allows, so that its result reaches it without a wake-up.
// If a caller has gone to sleep lately, the queue stays armed. The dispatcher's goroutine then
// takes the results that no polling caller has taken. While it isBusy, it also polls for a while after
// each batch.
type Dispatcher struct {
	queue   *CompletionQueue
	handle  func(*nd.Result)
	failed  func(error)
	signal  chan struct{} // results have been announced, or the queue has ended
	running sync.WaitGroup

	taking  sync.Mutex // keeps results in order; guards results
	results [32]nd.Result

	pollers  atomic.Int32 // callers, who will take what is announced
	hasPolls cpu.Hint     // since armTimer last fired
	armTimer *time.Timer

	mu sync.Mutex // guards the rest
	// Sleepers count in the period of idleTime in which they began, and in the next.
	period   int64
	sleepers [2]int // by the parity of the period
}

// Dispatch takes over c. It calls failed once, if c fails.
func (c *CompletionQueue) Dispatch(handle func(*nd.Result), failed func(error)) *Dispatcher {
	d := &Dispatcher{queue: c, handle: handle, failed: failed, signal: make(chan struct{}, 1)}
	d.armTimer = time.AfterFunc(armDelay, d.armUnlessPolled)
	c.mu.Lock()
	c.dispatcher = d
	c.mu.Unlock()
	d.Arm()
	background.GoIn(&d.running, d.run)
	return d
}

// Close closes the queue, and waits for the dispatcher's goroutine.
func (d *Dispatcher) Close() {
	_ = d.queue.Close() // fails only if the device is gone, and frees it even so
	d.armTimer.Stop()
	d.running.Wait()
}

// Grow makes the queue deeper. It does not poll, and so takes no pair's lock.
func (d *Dispatcher) Grow(depth int) error { return d.queue.resize(depth) }

func (d *Dispatcher) wake() {
	select {
	case d.signal <- struct{}{}:
	default:
	}
}

func (d *Dispatcher) run() {
	c := d.queue
	var budget spin.Budget
	sleptAt := spin.Now()
	for range d.signal {
		budget.Slept(spin.Now() - sleptAt)
		d.drainAll()
		// With the provider's goroutine, this keeps a second thread from sleeping and waking for each
		// batch. A server with 8 to 32 connections is twice as fast.
		for d.isBusy() && !c.hasEnded.Load() && budget.Linger(d.pollAndDrain) { //nolint:revive // Linger does the work
		}
		sleptAt = spin.Now()
		if c.hasEnded.Load() {
			break
		}
	}
	if err := c.Err(); err != nil {
		d.failed(err)
	}
}

func (d *Dispatcher) pollAndDrain() (moved bool) {
	for c, polls := d.queue, 0; polls < pollsPerTurn && !c.hasResults.Load(); polls++ {
		c.device.Poll(nil)
	}
	return d.drainAll()
}

// drainAll also takes the results that the handler has made room for. Those would otherwise wait
// for the goroutine's next turn, which may be several time slices away.
func (d *Dispatcher) drainAll() (moved bool) {
	for ; d.queue.hasResults.Load(); moved = true {
		d.Drain()
	}
	return moved
}

// Drain hands out at least the results that have been announced so far.
func (d *Dispatcher) Drain() {
	d.taking.Lock()
	defer d.taking.Unlock()
	for left := d.queue.announcedResults(); left > 0; left -= len(d.results) {
		d.handOut(d.queue.takeAnnounced(d.results[:]))
	}
}

func (d *Dispatcher) handOut(count int) {
	for i := range count {
		d.handle(&d.results[i])
		d.results[i] = nd.Result{}
	}
}

// Arm has the provider deliver completions without a poll.
func (d *Dispatcher) Arm() {
	if c := d.queue; c.Awaited() == nd.NotifyErrors {
		_ = c.addWaiter(func() { c.setDispatching(true) }) // The goroutine hears of a failure.
	}
}

func (d *Dispatcher) disarm() {
	d.hasPolls.Store(1)
	if c := d.queue; c.Awaited() != nd.NotifyErrors {
		c.mu.Lock()
		c.setDispatching(false)
		c.mu.Unlock()
		d.armTimer.Reset(armDelay)
	}
}

func (d *Dispatcher) armUnlessPolled() {
	if d.hasPolls.Load() == 0 && d.pollers.Load() == 0 || d.queue.hasEnded.Load() {
		d.Arm()
		return
	}
	d.hasPolls.Store(0)
	d.armTimer.Reset(armDelay)
}

// A Waiter is what a goroutine waits on in [Dispatcher.Await]. One goroutine may use it at a time.
type Waiter struct {
	state atomic.Uint32
	woken chan struct{}
}

const (
	notWaiting uint32 = iota
	waiting
	sleeping
)

// Begin comes before Await, under the lock that Wake is called with.
func (w *Waiter) Begin() {
	if w.woken == nil {
		w.woken = make(chan struct{}, 1)
	}
	w.state.Store(waiting)
}

// IsWaiting reports whether Begin has come since the last Wake.
func (w *Waiter) IsWaiting() bool { return w.state.Load() != notWaiting }

// Wake ends the wait, if there is one.
func (w *Waiter) Wake() {
	if w.IsWaiting() && w.state.Swap(notWaiting) == sleeping {
		w.woken <- struct{}{}
	}
}

// An Outlook says when a caller expects its wait to end.
type Outlook uint8

// The outlooks.
const (
	Later   Outlook = iota // so polling cannot pay
	Unknown                // the policy decides
	AtOnce                 // the peer is sending, but gets only a few messages ahead of this side
)

// Await returns once w has been woken, and reports whether it has had to sleep.
func (d *Dispatcher) Await(w *Waiter, outlook Outlook) (hasSlept bool) {
	isAhead := outlook == AtOnce && spin.IsContended() && d.isAlone()
	mayPoll := isAhead || outlook != Later && d.queue.budget.Allows() && !d.isBusy()
	if hasSlept = !mayPoll || !d.poll(w, isAhead); hasSlept {
		d.sleep(w)
	}
	return hasSlept
}

// isBusy reports whether the polling is left to the dispatcher's goroutine.
func (d *Dispatcher) isBusy() bool {
	return !spin.HasIdleProcessor() && d.recentSleepers() >= manySleepers
}

func (d *Dispatcher) isAlone() bool { return d.recentSleepers() == 0 }

func (d *Dispatcher) recentSleepers() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.sleepers != [2]int{} {
		d.advance(spin.Now())
	}
	return d.sleepers[0] + d.sleepers[1]
}

// advance forgets the sleepers that have become idle.
func (d *Dispatcher) advance(now time.Duration) {
	period := int64(now / idleTime)
	for d.period = max(d.period, period-2); d.period < period; {
		d.period++
		d.sleepers[d.period%2] = 0
	}
}

// poll reports whether the wait is over.
func (d *Dispatcher) poll(w *Waiter, isAhead bool) bool {
	d.pollers.Add(1)
	if d.isAlone() {
		d.disarm()
	}
	c := d.queue
	once := func() (outcome spin.Outcome) {
		moved := false
		if d.taking.TryLock() {
			var count int
			count, moved = c.poll(d.results[:])
			d.handOut(count)
			d.taking.Unlock()
		}
		if !isAhead {
			c.notePoll(moved) // which may yield
		}
		if moved {
			outcome = spin.Moved
		}
		if !w.IsWaiting() {
			return spin.Done
		}
		return outcome
	}
	var isOver bool
	if isAhead {
		isOver = spin.Insist(once)
	} else {
		isOver = c.budget.Spin(once)
	}
	if d.pollers.Add(-1); c.hasResults.Load() {
		d.Drain()
	}
	if isOver && !d.isAlone() { // A sleeper's arm may have come before the disarm.
		d.Arm()
	}
	return isOver
}

func (d *Dispatcher) sleep(w *Waiter) {
	start := spin.Now()
	d.mu.Lock()
	d.advance(start)
	period := d.period
	d.sleepers[period%2]++
	d.mu.Unlock()
	if d.Arm(); w.state.CompareAndSwap(waiting, sleeping) {
		<-w.woken
	}
	d.mu.Lock()
	if d.period-period < 2 {
		d.sleepers[period%2]--
	}
	d.mu.Unlock()
	d.queue.budget.Slept(spin.Now() - start)
}
