package shm

import (
	"slices"
	"sync/atomic"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/sglist"
	"github.com/netdirect-go/netdirect/wv/internal/soft"
)

// directChunk is the longest copy that a lender may have to wait for, or move away from.
// It is a part of the format.
const directChunk = 1 << 20

type borrower struct {
	borrowed []*borrowing
	copied   int // how much of the current request has been copied directly
}

// A borrowing is our mapping of a peer's block.
type borrowing struct {
	key           wv.Key
	mark          uint64         // its index + 1, as copying has it
	serial        uint64         // of the loan
	current       *atomic.Uint64 // the serial number that the peer has at that index now
	address, size uint64         // of the block, at the peer
	memory        []byte
	allows        [soft.Opcodes]bool
}

func (b *borrowing) isLive() bool { return b.current.Load() == b.serial }

// borrow takes up an offer. One that it cannot use costs only speed.
func (l *link) borrow(offer []byte, file int) {
	if len(offer) < offerSize || int(offer[1]) >= maxLoans {
		return
	}
	b := &borrowing{
		mark: uint64(offer[1]) + 1, current: &l.peer.loans[offer[1]], key: wv.Key(le.Uint32(offer[4:])),
		serial: le.Uint64(offer[8:]), address: le.Uint64(offer[16:]), size: le.Uint64(offer[24:]),
	}
	atomics := len(offer) > offerSize && offer[offerSize] != 0 && b.address%wv.AtomicSize == 0
	b.allows[wv.OpRead], b.allows[wv.OpWrite] = offer[2] != 0, offer[3] != 0
	b.allows[wv.OpFetchAndAdd], b.allows[wv.OpCompareAndSwap] = atomics, atomics
	l.giveBack(func(old *borrowing) bool { return old.mark == b.mark || old.key == b.key || !old.isLive() })
	if !b.isLive() {
		return
	}
	if b.memory = mapLoan(file, b.size, b.allows[wv.OpWrite] || atomics); b.memory != nil {
		l.borrowed = append(l.borrowed, b)
	}
}

func (l *link) giveBack(selected func(*borrowing) bool) {
	l.borrowed = slices.DeleteFunc(l.borrowed, func(b *borrowing) bool {
		if !selected(b) {
			return false
		}
		unmapLoan(b.memory)
		return true
	})
}

func (l *link) returnBorrowed() { l.giveBack(func(*borrowing) bool { return true }) }

// loanFor returns the loan that allows all of a request, and where in it that starts.
func (l *link) loanFor(r *wv.Request) (_ *borrowing, offset uint64) {
	for _, b := range l.borrowed {
		if b.key == r.RemoteKey {
			offset = r.RemoteAddress - b.address
			if offset < b.size && uint64(r.Length-1) < b.size-offset && b.allows[r.Op%soft.Opcodes] {
				return b, offset
			}
		}
	}
	return nil, 0
}

// readOrWrite is putRecord for a request that a loan may allow, whose next chunk it then
// copies itself. What no loan allows goes through the ring, for the peer to serve or refuse.
func (l *ringLink) readOrWrite(m *soft.Message) bool {
	b, offset := l.loanFor(m.Request)
	if b == nil || m.Done != l.copied { // a request that began in the ring must finish there
		m.Done, l.copied = m.Done-l.copied, 0 // one whose loan has gone starts over
		return l.putRecord(&l.writers[requests], m)
	}
	if l.pair.HasUnacked() && (!l.readAck(requests) || l.pair.HasUnacked()) {
		l.writers[requests].awaitAll() // it must not overtake them
		return false
	}
	size := min(m.Length-m.Done, directChunk)
	if !l.spend(size) {
		return false
	}
	remote := b.memory[offset+uint64(m.Done):][:size]

	cpu.Publish(&l.mine.chunk, 1+offset+uint64(m.Done))
	atomic.StoreUint64(&l.mine.copying, b.mark)
	cpu.Sync()
	live := b.isLive()
	switch {
	case !live:
	case m.Op == wv.OpWrite:
		m.CopyTo(remote, sglist.Local)
	case m.Op == wv.OpRead:
		m.CopyFrom(remote, sglist.Local)
	default:
		l.applyAtomic(m, remote)
	}
	cpu.Sync()
	// A lender that gives up after this look finds the copy whole.
	live = live && atomic.LoadUint64(&l.mine.copying) == b.mark
	cpu.Publish(&l.mine.copying, 0)

	switch {
	case !live && m.Done > 0 && m.Op.IsAtomic():
		l.pair.Abandon(errAtomicInDoubt)
		return false
	case !live:
		m.Done = 0
		l.giveBack(func(other *borrowing) bool { return other == b })
	case m.Done == m.Length:
		l.pair.Performed()
	}
	l.copied = m.Done
	return true
}
