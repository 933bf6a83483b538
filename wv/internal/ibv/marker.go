//go:build linux

package ibv

import (
	"time"

	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/verbs"
)

// markerSlots is how much deeper a send queue is than the program asked.
const markerSlots = 1

// postMarker posts a Write of no bytes that the program never sees, and reports
// whether it could. The lock is held.
func (q *queuePair) postMarker() (posted bool, err error) {
	s := &q.sends
	if s.marking || !q.sendCQ.room.take() {
		return false, nil
	}
	wr := &s.sender.Batch[0]
	wr.ID, wr.Opcode, wr.Flags, wr.SGECount = newID(markerWork, s.next), verbs.OpWrite, verbs.SendSignaled, 0
	wr.RemoteAddress, wr.RemoteKey = 0, emptyWriteKey
	copySGEs(wr.SGEs, nil)
	if outcome := s.sender.Post(1); outcome != verbs.Posted {
		q.sendCQ.room.give(1)
		return false, outcome.Err()
	}
	s.marking, s.run = true, 0
	s.due++
	s.hidden++
	return true, nil
}

func (q *queuePair) completeMarker(next uint32, c *verbs.Completion) {
	s := &q.sends
	q.settle(next)
	s.marking = false
	q.retire(&posted{signal: hidden})
	if c.Status != verbs.Success {
		s.faulted = true
		q.sawFlush()
	}
}

// speakFirst sends iWARP's first frame, before which the accepting side may not
// send. It reports false if the completion queue has no room for that yet.
func (q *queuePair) speakFirst() bool {
	q.lock.Lock()
	defer q.lock.Unlock()
	if q.ending.begun {
		return true
	}
	posted, err := q.postMarker()
	if err != nil {
		q.sawRefusal(err)
	}
	return posted || err != nil
}

// A backoff paces a goroutine that waits for something with no event of its own.
type backoff time.Duration

func (b *backoff) next() time.Duration {
	const first, longest = 20 * time.Microsecond, 10 * time.Millisecond
	*b = backoff(min(max(first, 2*time.Duration(*b)), longest))
	return time.Duration(*b)
}
