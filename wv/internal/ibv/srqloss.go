//go:build linux

package ibv

import "github.com/netdirect-go/netdirect/wv/internal/hardware"

// lossTracker finds the shared Receives that rxe drops, so that the SDK can post them again
// without a result. When a queue pair ends in the middle of a message, Linux's rxe never
// completes the Receive that it had taken for that message.
//
// rxe takes Receives in the order in which they were posted. So if a later Receive has
// completed, some queue pair has taken the earlier one. That one is lost once every queue pair
// that could have it has received another message or ended. The shared queue's lock guards the
// tracker.
type lossTracker struct {
	repost  func(slot uint32)
	numbers []uint64 // by slot: each Receive's place in that order, from 1

	posted  uint64
	newest  uint64 // the highest that has completed
	gone    uint64 // how many have completed or been found lost; below newest, some are overtaken
	suspect uint64 // the highest that an ended queue pair may have dropped, or 0

	takers  map[*hardware.QueuePair]uint64 // each can have only a Receive above its number
	laggard *hardware.QueuePair            // nothing more can be known until this one moves or ends
}

func newLossTracker(depth int, repost func(slot uint32)) *lossTracker {
	return &lossTracker{repost: repost, numbers: make([]uint64, depth), takers: map[*hardware.QueuePair]uint64{}}
}

func (l *lossTracker) notePost(slot uint32) {
	if l.numbers[slot] != 0 { // It is posted again, without a completion.
		l.gone++
	}
	l.posted++
	l.numbers[slot] = l.posted
}

// noteStart comes before q can take a Receive.
func (l *lossTracker) noteStart(q *hardware.QueuePair) { l.takers[q] = l.newest }

func (l *lossTracker) noteCompletion(q *hardware.QueuePair, slot uint32) {
	number := l.numbers[slot]
	l.numbers[slot], l.gone, l.newest = 0, l.gone+1, max(l.newest, number)
	if _, runs := l.takers[q]; runs {
		l.takers[q] = number
	}
	if l.suspect != 0 && (l.laggard == nil || l.laggard == q) {
		l.repostLost()
	}
}

func (l *lossTracker) noteEnd(q *hardware.QueuePair) {
	if _, runs := l.takers[q]; runs {
		delete(l.takers, q)
		l.suspect = l.posted
		l.repostLost()
	}
}

func (l *lossTracker) repostLost() {
	passed := l.newest // by every queue pair that runs
	l.laggard = nil
	if l.gone < l.newest {
		for q, number := range l.takers {
			if number < passed {
				passed, l.laggard = number, q
			}
		}
		for slot, number := range l.numbers {
			if number != 0 && number <= passed {
				l.repost(uint32(slot))
			}
		}
	}
	if passed >= l.suspect {
		l.suspect = 0
	}
}
