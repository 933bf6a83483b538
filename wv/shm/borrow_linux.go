package shm

import (
	"slices"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/internal/base/sharedmem"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/soft"
)

// directChunk is the longest copy that a lender may have to wait for.
const directChunk = 1 << 20

// maxBorrowed keeps offers, which cost a peer nothing, from filling the process's
// address space.
const maxBorrowed = 1 << 40

var borrowedBytes atomic.Int64

type borrower struct {
	borrowed []borrowing
	direct   bool // the current message has begun as a direct copy
}

// A borrowing is our mapping of a peer's block.
type borrowing struct {
	key                wv.Key
	index              int
	serial             uint64
	address            uint64 // of the block, at the peer
	memory             []byte
	readable, writable bool
}

// borrow takes up an offer. One that it cannot use costs only speed.
func (l *link) borrow(offer []byte, file int) {
	if len(offer) < offerSize || int(offer[1]) >= maxLoans {
		return
	}
	b := borrowing{
		index: int(offer[1]), readable: offer[2] != 0, writable: offer[3] != 0,
		key: wv.Key(le.Uint32(offer[4:])), serial: le.Uint64(offer[8:]), address: le.Uint64(offer[16:]),
	}
	l.giveBack(func(old *borrowing) bool { return old.index == b.index || old.key == b.key || !l.isLive(old) })
	size, protection := le.Uint64(offer[24:]), unix.PROT_READ
	if b.writable {
		protection |= unix.PROT_WRITE
	}
	if size > maxBorrowed || !l.isLive(&b) || !sharedmem.IsSafeToMap(file, int(size)) {
		return
	}
	if borrowedBytes.Add(int64(size)) <= maxBorrowed {
		b.memory, _ = unix.Mmap(file, 0, int(size), protection, unix.MAP_SHARED)
	}
	if b.memory == nil {
		borrowedBytes.Add(-int64(size))
		return
	}
	l.borrowed = append(l.borrowed, b)
}

func (l *link) isLive(b *borrowing) bool { return l.peer.loans[b.index].Load() == b.serial }

func (l *link) giveBack(selected func(*borrowing) bool) {
	l.borrowed = slices.DeleteFunc(l.borrowed, func(b borrowing) bool {
		if !selected(&b) {
			return false
		}
		borrowedBytes.Add(-int64(len(b.memory)))
		_ = unix.Munmap(b.memory)
		return true
	})
}

func (l *link) returnBorrowed() { l.giveBack(func(*borrowing) bool { return true }) }

// mapped returns the loan that allows all of r, and the memory that r names. What
// no loan allows goes through the ring, for the peer to serve or refuse.
func (l *link) mapped(r *wv.Request) (*borrowing, []byte) {
	for i := range l.borrowed {
		b := &l.borrowed[i]
		if b.key != r.RemoteKey {
			continue
		}
		memory, inside := cpu.Within(b.memory, cpu.Address(b.memory)+(r.RemoteAddress-b.address), r.Length)
		if inside && (r.Op == wv.OpWrite && b.writable || r.Op == wv.OpRead && b.readable) {
			return b, memory
		}
	}
	return nil, nil
}

// copyDirectly carries out the next chunk of a Read or Write itself, or blocks
// the transmitter, unless the message is one for the ring.
func (l *link) copyDirectly(m *soft.Message) (n int, direct bool) {
	r := m.Request
	if r == nil || r.Op == wv.OpSend || r.Length == 0 || m.Done > 0 && !l.direct {
		return 0, false
	}
	b, memory := l.mapped(r)
	if b != nil && l.tx.unacked() > 0 { // it must not overtake them
		if l.reclaim(); l.tx.unacked() > 0 {
			l.tx.blocked = true
			return 0, true
		}
	}
	if b != nil {
		n = min(r.Length-m.Done, directChunk)
		if l.copyChunk(b, m, memory[m.Done:][:n]) {
			if l.direct = m.Done < r.Length; !l.direct {
				l.pair.Performed()
			}
			return n, true
		}
		lapsed := b.serial
		l.giveBack(func(other *borrowing) bool { return other.serial == lapsed })
	}
	l.direct = false
	m.Rewind()
	return 0, false
}

// copyChunk reports whether the loan held for the whole copy.
func (l *link) copyChunk(b *borrowing, m *soft.Message, remote []byte) bool {
	mark := uint32(b.index + 1)
	l.mine.copying.Store(mark)
	cpu.Sync()
	live := l.isLive(b)
	switch {
	case !live:
	case m.Request.Op == wv.OpRead:
		m.CopyFrom(remote)
	default:
		for len(remote) > 0 {
			piece := m.Take(len(remote))
			cpu.CopyLastByteLast(remote, piece)
			remote = remote[len(piece):]
		}
	}
	cpu.Sync()
	return l.mine.copying.Swap(0) == mark && live
}
