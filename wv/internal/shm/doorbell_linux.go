package shm

import (
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/base/sharedmem"
	"github.com/netdirect-go/netdirect/wv/internal/epoll"
)

// A packet for each message would make a busy process with many connections no faster than with
// TCP. So an adapter that is woken on several connections of one process gives that process a
// doorbell, which has a bit for each of them. The process sets the bit, and sends a packet only
// if the doorbell has been armed since its last one. No doorbell serves two processes, so none can
// lose another's wake-up.
//
// This file is the side that is woken, and ringer_linux.go the side that rings.

const (
	// wakesPerOffer keeps a short connection from paying for a doorbell.
	wakesPerOffer = 4
	// bitsPerTurn must divide the 64 of a word.
	bitsPerTurn = epoll.BatchSize
)

// A processID has the random number that a process sends in its wake-up packets, and its ID as the
// kernel tells it. The number could be copied from another process, and the ID is 0 for all that
// are outside our PID namespace.
type processID struct {
	number uint64
	pid    int32
}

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
	turn    int // the first bit of the last turn, among all of theirs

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
		id := processID{number: le.Uint64(packet[1:])}
		if peer, err := unix.GetsockoptUcred(l.fd, unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
			id.pid = peer.Pid
		}
		s.caller = b.callerOf(id)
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
	isIt := func(other *bell) bool { return other == s.bell }
	s.caller.bells, b.active = slices.DeleteFunc(s.caller.bells, isIt), slices.DeleteFunc(b.active, isIt)
	b.activeCount.Store(int32(len(b.active)))
	s.bell.words.unmap()
	_ = unix.Close(s.bell.file)
}

func (b *bells) activate(woken *bell) {
	if !woken.isActive {
		woken.isActive, b.active = true, append(b.active, woken)
		b.activeCount.Store(int32(len(b.active)))
	}
}

// IsActive implements epoll.Doorbells.
func (b *bells) IsActive() bool { return b.activeCount.Load() > 0 }

// Serve implements epoll.Doorbells. Unless it arms them, it serves only the links whose turn it is.
func (b *bells) Serve(arms bool) (moved bool) {
	if !arms {
		taken, word, set := b.takeTurn()
		return taken.serve(word, set)
	}
	// It goes backwards, since a bell that leaves the list meanwhile moves the later ones.
	for at := int(b.activeCount.Load()) - 1; at >= 0; at-- {
		taken, rung := b.arm(at)
		for word, set := range rung {
			moved = taken.serve(word, set) || moved
		}
	}
	return moved
}

func (b *bell) serve(word int, set uint64) (moved bool) {
	for ; set != 0; set &= set - 1 {
		if l := b.links[64*word+bits.TrailingZeros64(set)].Load(); l != nil {
			l.pair.Serve(nil)
		}
		moved = true
	}
	return moved
}

// takeTurn clears the next bitsPerTurn bits of which any is set, and returns them in their word.
func (b *bells) takeTurn() (taken *bell, word int, set uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	allBits := len(b.active) * doorbellBits
	for range allBits / bitsPerTurn {
		if b.turn += bitsPerTurn; b.turn >= allBits {
			b.turn = 0
		}
		taken, word = b.active[b.turn/doorbellBits], b.turn%doorbellBits/64
		if rung, mask := &taken.words.rung[word], uint64(1<<bitsPerTurn-1)<<(b.turn%64); rung.Load()&mask != 0 {
			return taken, word, rung.And(^mask) & mask
		}
	}
	return nil, 0, 0
}

// arm also clears the bits of an active bell, and returns them. The peer sets a bit and then reads
// armings, so either it sends a packet or this sees the bit.
func (b *bells) arm(at int) (taken *bell, rung [doorbellWords]uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if at >= len(b.active) {
		return nil, rung
	}
	taken = b.active[at]
	taken.words.armings.Add(1)
	taken.isActive, b.active = false, slices.Delete(b.active, at, at+1)
	b.activeCount.Store(int32(len(b.active)))
	for i := range rung {
		if word := &taken.words.rung[i]; word.Load() != 0 {
			rung[i] = word.Swap(0)
		}
	}
	return taken, rung
}
