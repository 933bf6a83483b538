package queue

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/netdirect-go/netdirect/internal/base/spin"
	"github.com/netdirect-go/netdirect/wv"
)

// The data path reads no clock, and sets no flag for Stats. Progress is timed by sampling the
// cursors instead, once a second for as long as a pair makes some. A pair that is idle or stalled
// is not sampled, so an idle process does not run. Such a pair's next post takes the slow path,
// admit, which starts the sampling again.
const samplePeriod = time.Second

// progress is what the samples of a pair have found. The pair's lock guards it.
type progress struct {
	sends, receives queueProgress
	sent, fetched   uint64 // as in wv.QueuePairStatus
	isSampled       bool   // entry is in the sampler's list
	entry           *sampleEntry
}

type queueProgress struct {
	done      uint64        // the queue's Done
	isWaiting bool          // the queue has a request that should finish
	since     time.Duration // when its last progress was seen
}

// update reports whether the queue has made progress, or begun to wait, since the last time.
func (q *queueProgress) update(now time.Duration, done uint64, isWaiting, hasMovedPart bool) (moved bool) {
	if moved = !q.isWaiting || done != q.done || hasMovedPart; moved {
		q.since = now
	}
	q.done, q.isWaiting = done, isWaiting
	return moved
}

// waited returns how long the queue had waited in vain at the last update, which was now.
func (q *queueProgress) waited(now time.Duration) time.Duration {
	if !q.isWaiting {
		return 0
	}
	return now - q.since
}

// sample brings p.progress up to date, and reports whether the initiator queue is busy: it has
// made progress, and has more to do. The lock is held.
func (p *Pair) sample(now time.Duration, status *wv.QueuePairStatus) (isBusy bool) {
	s, r, isLive := &p.sends, &p.receives, p.state < stopping
	isSending := isLive && (s.next != s.Posted || s.Posted != s.Done && !status.OwesNothing)
	hasMovedPart := status.Sent != p.progress.sent
	if s.At(s.Done).Op.Fetches() {
		hasMovedPart = status.Fetched != p.progress.fetched
	}
	p.progress.sent, p.progress.fetched = status.Sent, status.Fetched
	moved := p.progress.sends.update(now, s.Done, isSending, hasMovedPart && s.Done != s.Posted)
	p.progress.receives.update(now, r.Done, isLive && (r.next != r.Done || r.srq != nil), false)
	return moved && isSending
}

// notePost precedes a post to the queue of q, and has the pair sampled. The lock is held.
func (p *Pair) notePost(q *queueProgress) {
	if p.progress.isSampled || p.state >= stopping {
		return
	}
	status, now := p.device.Status(), spin.Now()
	if p.sample(now, &status); !q.isWaiting {
		q.isWaiting, q.since = true, now
	}
	p.progress.isSampled = true
	p.updateRules()
	sampler.add(p.progress.entry)
}

// sampleAgain is the sampler's visit.
func (p *Pair) sampleAgain() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if status := p.device.Status(); p.sample(spin.Now(), &status) {
		sampler.add(p.progress.entry)
	} else {
		p.progress.isSampled = false
		p.updateRules()
	}
}

// A sampleEntry is a pair's place in the sampler's list. It is apart from the pair, so that
// the list does not keep a closed one from the garbage collector.
type sampleEntry struct {
	pair atomic.Pointer[Pair]
	next *sampleEntry
}

func (p *Pair) initProgress() {
	p.progress.entry = new(sampleEntry)
	p.progress.entry.pair.Store(p)
}

func (p *Pair) endProgress() { p.progress.entry.pair.Store(nil) }

// A sampleList has the pairs of the process that are due for a sample. Adding one allocates nothing.
type sampleList struct {
	mu    sync.Mutex // guards first; no other lock is taken under it
	first *sampleEntry
	timer *time.Timer // runs while the list has entries
}

var sampler sampleList

func init() {
	sampler.timer = time.AfterFunc(samplePeriod, sampler.sampleAll)
	sampler.timer.Stop()
}

func (l *sampleList) add(e *sampleEntry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.first == nil {
		l.timer.Reset(samplePeriod)
	}
	l.first, e.next = e, l.first
}

func (l *sampleList) sampleAll() {
	l.mu.Lock()
	rest := l.first
	l.first = nil
	l.mu.Unlock()
	for rest != nil {
		e := rest
		rest, e.next = e.next, nil
		if p := e.pair.Load(); p != nil {
			p.sampleAgain()
		}
	}
}
