package spin

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
)

// Go looks at the network when a processor has no goroutine left to run, and otherwise only once
// in 10 ms. A goroutine that calls Gosched is still left to run. So one that polls has to sleep,
// on something that the network poller reports as ready at once.

// netpollInterval is how long polling may keep the network poller from running.
const netpollInterval = 100 * time.Microsecond

// timeSlice is how long Go lets a goroutine run while others wait.
const timeSlice = 10 * time.Millisecond

var netpoll struct {
	due      atomic.Int64
	sleeping sync.RWMutex // held by the goroutine that sleeps on event; others sleep on this lock
	event    readyEvent

	mu    sync.Mutex // guards users
	users int
}

// Retain opens the descriptor that [Yield] needs, until the last Release. Without one, Yield
// does not help the network poller.
func Retain() {
	netpoll.mu.Lock()
	defer netpoll.mu.Unlock()
	if netpoll.users++; netpoll.users == 1 {
		netpoll.sleeping.Lock()
		defer netpoll.sleeping.Unlock()
		netpoll.event.open()
	}
}

// Release undoes a Retain.
func Release() {
	netpoll.mu.Lock()
	defer netpoll.mu.Unlock()
	if netpoll.users--; netpoll.users == 0 {
		netpoll.sleeping.Lock()
		defer netpoll.sleeping.Unlock()
		netpoll.event.close()
	}
}

// isNetpollDue stays true until the poller has run, so that every polling goroutine makes way.
func isNetpollDue(now time.Duration) bool {
	return int64(now) >= netpoll.due.Load() && loadAt(now) != spare
}

// fruitfulTurns counts the polls that have found work while goroutines took turns.
var fruitfulTurns cpu.Hint

// Yield lets other goroutines run. It then lets other threads run too, unless those goroutines
// have found work. A few connections that take turns gain a half or more by that.
func Yield() {
	before := fruitfulTurns.Load()
	if yieldProcessor(); fruitfulTurns.Load() == before {
		yieldThread()
	}
}

// yieldProcessor keeps the core, which another program would hold for a whole time slice.
func yieldProcessor() {
	switch start := Now(); {
	case !isNetpollDue(start):
		runtime.Gosched()
	case netpoll.sleeping.TryLock():
		netpoll.event.await()
		// If the sleep was long, other goroutines had the processor. Poll for as long before the next.
		now := Now()
		netpoll.due.Store(int64(now + min(max(netpollInterval, now-start), timeSlice)))
		netpoll.sleeping.Unlock()
	default:
		netpoll.sleeping.RLock()
		netpoll.sleeping.RUnlock() //nolint:staticcheck // only the wait matters
	}
}
