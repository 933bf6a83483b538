package queue

import (
	"sync/atomic"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/wv"
)

// A takenCount counts the results of a shared receive queue that are taken or dropped. Polls do
// that without the queue's lock, and an atomic addition would cost a lone message a tenth of its
// latency. So the receive queue that has had the latest Receive counts in its own Delivered.
type takenCount struct {
	others atomic.Int64
	// latest changes under the shared queue's lock, and only when it has no Receive in its slots.
	latest atomic.Pointer[wv.WorkQueue]
	posted uint64 // the Posted of latest; guarded by that lock
}

// add counts results of any receive queue.
func (t *takenCount) add(count int) { t.others.Add(int64(count)) }

// addDelivered counts results of w that have gone straight to a poll, before its Retired
// moves. The lock of w's pair is held.
func (t *takenCount) addDelivered(w *wv.WorkQueue, count uint64) {
	if t.latest.Load() == w {
		cpu.Publish(&w.Delivered, w.Delivered+count)
	} else {
		t.others.Add(int64(count))
	}
}

// load returns the count. The shared queue's lock is held.
func (t *takenCount) load() int64 {
	count := t.others.Load()
	if w := t.latest.Load(); w != nil {
		count += int64(cpu.Observe(&w.Delivered))
	}
	return count
}

// noteReceive follows the move of a Receive to w. The locks of both queues are held.
func (t *takenCount) noteReceive(w *wv.WorkQueue) {
	if t.latest.Load() == w {
		t.posted++
	} else {
		t.offer(w)
	}
}

// offer makes w the latest, which may be nil, unless another still has Receives.
func (t *takenCount) offer(w *wv.WorkQueue) {
	var change int64
	if old := t.latest.Load(); old != nil {
		if atomic.LoadUint64(&old.Retired) != t.posted {
			return
		}
		change = int64(cpu.Observe(&old.Delivered))
	}
	if w != nil {
		change, t.posted = change-int64(w.Delivered), w.Posted
	}
	t.others.Add(change)
	t.latest.Store(w)
}
