//go:build linux

package ibv

// lossTracker finds the shared Receives that rxe drops. When a channel ends amid a
// message, Linux's rxe never completes the Receive that it had taken for it.
//
// rxe takes Receives in the order of their posts. One that a later one has
// overtaken is therefore with some channel, and it is lost once no channel that
// still runs can have it. The shared queue's lock guards the tracker.
type lossTracker struct {
	numbers []uint64 // by slot: each Receive's place in that order, from 1

	posted  uint64
	newest  uint64 // the highest that has completed
	settled uint64 // how many have completed or been found lost; below newest, some are overtaken
	suspect uint64 // the highest that an ended channel may have dropped, or 0

	takers  map[*channel]uint64 // each can have only a Receive above its number
	laggard *channel            // nothing more can be known until this one moves or ends
}

func newLossTracker(depth int) *lossTracker {
	return &lossTracker{numbers: make([]uint64, depth), takers: map[*channel]uint64{}}
}

func (l *lossTracker) notePost(slot uint32) {
	l.posted++
	l.numbers[slot] = l.posted
}

// noteStart comes before ch can take a Receive.
func (l *lossTracker) noteStart(ch *channel) { l.takers[ch] = l.newest }

// noteCompletion and noteEnd return the slots that have turned out lost. They count as empty.
func (l *lossTracker) noteCompletion(ch *channel, slot uint32) (lost []uint32) {
	number := l.settle(slot)
	l.newest = max(l.newest, number)
	if _, runs := l.takers[ch]; runs {
		l.takers[ch] = number
	}
	if l.suspect == 0 || l.laggard != nil && l.laggard != ch {
		return nil
	}
	return l.search()
}

func (l *lossTracker) noteEnd(ch *channel) (lost []uint32) {
	if _, runs := l.takers[ch]; !runs {
		return nil
	}
	delete(l.takers, ch)
	l.suspect = l.posted
	return l.search()
}

func (l *lossTracker) settle(slot uint32) (number uint64) {
	number, l.numbers[slot] = l.numbers[slot], 0
	l.settled++
	return number
}

func (l *lossTracker) search() (lost []uint32) {
	passed := l.newest // by every channel that runs
	l.laggard = nil
	if l.settled < l.newest {
		for ch, number := range l.takers {
			if number < passed {
				passed, l.laggard = number, ch
			}
		}
		for slot, number := range l.numbers {
			if number != 0 && number <= passed {
				l.settle(uint32(slot))
				lost = append(lost, uint32(slot))
			}
		}
	}
	if passed >= l.suspect {
		l.suspect = 0
	}
	return lost
}
