package shm

import (
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/base/sharedmem"
)

// A packet for each message would make a busy process with many connections no faster than with
// TCP. So an adapter that is woken on several connections of one process gives that process a
// doorbell, which has a bit for each of them. The process sets the bit, and sends a packet only
// if the doorbell has been armed since its last one. No doorbell serves two processes, so none can
// lose another's wake-up.
//
// This file is the side that is woken, and ringer_linux.go the side that rings.

// wakesPerOffer keeps a short connection from paying for a doorbell.
const wakesPerOffer = 4

// A processID is a random number, which a process sends in its wake-up packets.
type processID uint64

// A bell is a doorbell of this side's.
type bell struct {
	words *doorbell
	file  int // kept for further offers
	links [doorbellBits]atomic.Pointer[link]
	// The lock of the bells guards these.
	count    int
	isActive bool // a packet has come since it was armed
}

// A caller is a process that wakes links of the watcher.
type caller struct {
	id    processID
	links int
	bells []*bell
}

// bells are a watcher's. They implement epoll.Doorbells.
type bells struct {
	mu      sync.Mutex // guards the rest, and the use of each bell's words; taken after a pair's lock
	callers map[processID]*caller
	active  []*bell
	cursor  int // the word of the active bells that was looked at last

	activeCount atomic.Int32
}

// A wakeSource is how a link is woken.
type wakeSource struct {
	wakes  int
	caller *caller // nil before the first wakesPerOffer
	bell   *bell   // may be nil
	bit    int
}

// noteWake follows each wake-up packet.
func (l *link) noteWake(packet []byte) {
	s, b := &l.source, &l.device.bells
	if s.wakes++; s.bell == nil && (s.wakes%wakesPerOffer != 0 || len(packet) < wakeSize) {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if s.bell != nil {
		b.activate(s.bell)
		return
	}
	if s.caller == nil {
		s.caller = b.callerOf(processID(le.Uint64(packet[1:])))
		s.caller.links++
	}
	if s.caller.links > 1 {
		l.offerDoorbell()
	}
}

func (b *bells) callerOf(id processID) *caller {
	if b.callers == nil {
		b.callers = map[processID]*caller{}
	}
	if b.callers[id] == nil {
		b.callers[id] = &caller{id: id}
	}
	return b.callers[id]
}

// offerDoorbell may fail, or the peer may ignore it, which costs only speed. The lock of the bells is held.
func (l *link) offerDoorbell() {
	s := &l.source
	at := slices.IndexFunc(s.caller.bells, func(b *bell) bool { return b.count < doorbellBits })
	if at < 0 {
		added := newBell()
		if added == nil {
			return
		}
		at, s.caller.bells = len(s.caller.bells), append(s.caller.bells, added)
	}
	s.bell = s.caller.bells[at]
	for !s.bell.links[s.bit].CompareAndSwap(nil, l) {
		s.bit++
	}
	s.bell.count++
	_ = sendPacket(l.fd, le.AppendUint16([]byte{byte(packetDoorbell)}, uint16(s.bit)), s.bell.file)
}

func newBell() *bell {
	file, err := sharedmem.NewFile("netdirect-doorbell", doorbellSize)
	if err != nil {
		return nil
	}
	words := mapDoorbell(file)
	if words == nil {
		_ = unix.Close(file)
		return nil
	}
	words.armings.Store(1)
	return &bell{words: words, file: file}
}

// leaveDoorbell is for the link's end, after its farewell. The packet that was to
// wake this side for other links may have gone to this one's socket.
func (l *link) leaveDoorbell() {
	s, b := &l.source, &l.device.bells
	if s.caller == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if s.caller.links--; s.caller.links == 0 {
		delete(b.callers, s.caller.id)
	}
	if s.bell == nil {
		return
	}
	s.bell.links[s.bit].Store(nil)
	if s.bell.count--; s.bell.count > 0 {
		b.activate(s.bell)
		l.device.poller.Wake()
		return
	}
	s.caller.bells = without(s.caller.bells, s.bell)
	b.deactivate(s.bell)
	s.bell.words.unmap()
	_ = unix.Close(s.bell.file)
}

func (b *bells) activate(woken *bell) {
	if !woken.isActive {
		woken.isActive, b.active = true, append(b.active, woken)
		b.activeCount.Store(int32(len(b.active)))
	}
}

func (b *bells) deactivate(active *bell) {
	active.isActive, b.active = false, without(b.active, active)
	b.activeCount.Store(int32(len(b.active)))
}

func without(list []*bell, b *bell) []*bell {
	return slices.DeleteFunc(list, func(other *bell) bool { return other == b })
}

// IsActive implements epoll.Doorbells.
func (b *bells) IsActive() bool { return b.activeCount.Load() > 0 }

// linksPerServe is about how many links are served before their goroutines get to run, while
// the messages are still in the cache.
const linksPerServe = 32

// Serve implements epoll.Doorbells. It goes on where the last call stopped.
func (b *bells) Serve() (moved bool) {
	served := 0
	for words := int(b.activeCount.Load()) * doorbellWords; words > 0 && served < linksPerServe; {
		taken, word, rung, looked := b.takeNext(words)
		served, words = served+taken.serve(word, rung), words-looked
	}
	return served > 0
}

// takeNext clears the next word that has a bit set, among at most so many. It also returns
// how many it has looked at.
func (b *bells) takeNext(words int) (taken *bell, word int, rung uint64, looked int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for looked = 1; looked <= words && len(b.active) > 0; looked++ {
		if b.cursor++; b.cursor >= len(b.active)*doorbellWords {
			b.cursor = 0
		}
		taken, word = b.active[b.cursor/doorbellWords], b.cursor%doorbellWords
		if w := &taken.words.rung[word]; w.Load() != 0 {
			return taken, word, w.Swap(0), looked
		}
	}
	return nil, 0, 0, words
}

func (b *bell) serve(word int, rung uint64) (count int) {
	for ; rung != 0; rung &= rung - 1 {
		if l := b.links[64*word+bits.TrailingZeros64(rung)].Load(); l != nil {
			l.pair.Serve(nil)
			count++
		}
	}
	return count
}

// Arm implements epoll.Doorbells.
func (b *bells) Arm() {
	for range b.activeCount.Load() {
		armed, rung := b.armLast()
		for word := range rung {
			armed.serve(word, rung[word])
		}
	}
}

// armLast arms an active bell, and returns the bits that were set before. The peer sets a bit and
// then reads armings, so either it sends a packet or this sees the bit.
func (b *bells) armLast() (armed *bell, rung [doorbellWords]uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.active) == 0 {
		return nil, rung
	}
	armed = b.active[len(b.active)-1]
	b.deactivate(armed)
	armed.words.armings.Add(1)
	for i := range rung {
		if word := &armed.words.rung[i]; word.Load() != 0 {
			rung[i] = word.Swap(0)
		}
	}
	return armed, rung
}
