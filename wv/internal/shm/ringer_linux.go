package shm

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/base/sharedmem"
)

// wakeSize is that of a wake-up packet: its type and the number of the sender's processID.
const wakeSize = 9

var wakePacket = le.AppendUint64([]byte{byte(packetWake)}, rand.Uint64())

// A ringer is this process's mapping of a peer's doorbell, which the links to that peer share.
type ringer struct {
	words *doorbell
	woken atomic.Uint64 // the value of armings that the last packet was for
	inode uint64
	links int
}

var ringers = struct {
	sync.Mutex
	byInode map[uint64]*ringer
}{byInode: map[uint64]*ringer{}}

// A wakeTarget is how a link wakes its peer.
type wakeTarget struct {
	ringer *ringer // may be nil
	bit    uint16
}

// wakePeer is for a peer that sleeps for something that this side has published.
func (l *link) wakePeer() {
	r, armings := l.target.ringer, uint64(0)
	if l.peer.farewell.Load() == 0 {
		if l.peer.asleep.Swap(0) == 0 {
			return
		}
		if r != nil {
			r.words.rung[l.target.bit/64].Or(1 << (l.target.bit % 64))
			if armings = r.words.armings.Load(); armings == r.woken.Load() {
				return
			}
		}
	}
	// If the peer ends this link after this check, the packet is lost. Its leaveDoorbell then
	// serves the doorbell, and arms it again.
	if l.peer.farewell.Load() != 0 {
		l.noticeFarewell()
	} else if sendPacket(l.fd, wakePacket, -1) == nil && r != nil { // a full socket wakes it too
		r.woken.Store(armings)
	}
}

// takeDoorbell takes up an offer. One that it cannot use costs only speed.
func (l *link) takeDoorbell(offer []byte, file int) {
	var stat unix.Stat_t
	if len(offer) < 3 || le.Uint16(offer[1:]) >= doorbellBits || l.target.ringer != nil ||
		!sharedmem.IsSafeToMap(file, doorbellSize) || unix.Fstat(file, &stat) != nil {
		return
	}
	ringers.Lock()
	defer ringers.Unlock()
	r := ringers.byInode[stat.Ino]
	if r == nil {
		if r = (&ringer{words: mapDoorbell(file), inode: stat.Ino}); r.words == nil {
			return
		}
		ringers.byInode[r.inode] = r
	}
	r.links++
	l.target = wakeTarget{r, le.Uint16(offer[1:])}
}

func (l *link) releaseRinger() {
	r := l.target.ringer
	if r == nil {
		return
	}
	ringers.Lock()
	defer ringers.Unlock()
	if r.links--; r.links == 0 {
		delete(ringers.byInode, r.inode)
		r.words.unmap()
	}
	l.target.ringer = nil
}
