package shm

import (
	"sync/atomic"

	"github.com/netdirect-go/netdirect/wv/internal/soft"
)

// Backlog implements soft.Link. It looks at the peer's position without acting on it.
func (l *link) Backlog() soft.Backlog {
	w := &l.writers[requests]
	taken := max(uint64(w.acked.Load()), atomic.LoadUint64(&l.peer.taken))
	isFull := l.Requester.HasWaiting() && w.isNearlyFull() || l.Responder.HasResponses() && l.writers[responses].isNearlyFull()
	return soft.Backlog{Taken: taken, IsFull: isFull, IsAllTaken: taken == w.produced}
}

// isNearlyFull reports whether the longest record may not fit. The data path does not note that one did not.
func (w *writer) isNearlyFull() bool { return w.produced+maxFragment+2*lineSize > w.limit() }
