package shm

import (
	"encoding/binary"
	"math"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/sglist"
	"github.com/netdirect-go/netdirect/wv/internal/soft"
)

// directChunk is the longest copy that a lender may have to wait for, or move away from.
// It is a part of the format.
const directChunk = 1 << 20

type borrower struct {
	borrowed []*borrowing

	// What DirectTraffic was at the end, after which the area is gone.
	isOver                   bool
	finalSent, finalReceived soft.Tally
}

// A borrowing is our mapping of a peer's block.
type borrowing struct {
	key           wv.Key
	mark          uint64         // its index + 1, as copying has it
	serial        uint64         // of the loan
	current       *atomic.Uint64 // the serial number that the peer has at that index now
	address, size uint64         // of the block, at the peer
	memory        []byte
	allows        [wv.Opcodes]bool
}

// bytes returns a part of the block, which the caller has found to be within it.
func (b *borrowing) bytes(offset uint64, size int) []byte {
	return (*[math.MaxUint32]byte)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(b.memory)), offset))[:uint32(size)]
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
	atomics := offer[32] != 0 && b.address%wv.AtomicSize == 0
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
			if offset < b.size && uint64(r.Length-1) < b.size-offset && b.allows[r.Op%wv.Opcodes] {
				return b, offset
			}
		}
	}
	return nil, 0
}

// copyOrPut is putRequest for a request that a loan may allow, whose next chunk it then
// copies itself. What no loan allows goes through the ring, for the peer to serve or refuse.
func (l *link) copyOrPut(r *wv.Request) bool {
	b, offset := l.loanFor(r)
	if b == nil {
		return l.putRequest(r)
	}
	// It must not overtake the requests in the ring, of which the peer may yet refuse one.
	if w := &l.writers[requests]; w.hasUnacked() && (!l.readAck(w, false) || w.hasUnacked()) {
		w.awaitAll()
		return false
	}
	size := r.Length
	if size > directChunk || len(r.SGList) > 1 {
		size = chunkSize(r, offset)
	}
	if !l.spend(size) {
		return false
	}

	mine := l.mine
	cpu.Publish(&mine.chunk, 1+offset)
	atomic.StoreUint64(&mine.copying, b.mark)
	cpu.Sync()
	if !b.isLive() {
		return l.dropLoan(b)
	}
	switch remote := b.bytes(offset, size); {
	case size == 0:
		size = copySplitWord(r, b.bytes(offset, sglist.WordSize))
	case r.Op == wv.OpWrite:
		sglist.Gather(remote, r.SGList, 0)
	case r.Op == wv.OpRead:
		sglist.Scatter(remote, r.SGList, sglist.SharedSource)
	default:
		a := soft.Atomic{Op: r.Op, Operands: r.Operands}
		binary.NativeEndian.PutUint64(sglist.Bytes(&r.SGList[0]), a.Apply(remote))
	}
	cpu.Sync()
	// A lender that gives up after this look finds the copy whole.
	if atomic.LoadUint64(&mine.copying) != b.mark {
		if r.Op.IsAtomic() {
			l.Ending.Fail(r, errAtomicInDoubt)
			return false
		}
		return l.dropLoan(b)
	}
	cpu.Publish(&mine.copying, 0)

	tally := &mine.direct[0]
	if r.Op.Fetches() {
		tally = &mine.direct[1]
	}
	if tally.Bytes += uint64(size); size == r.Length {
		tally.Messages++
		l.Requester.Performed(r)
	} else {
		sglist.Skip(r, size)
		r.RemoteAddress += uint64(size)
	}
	return true
}

// chunkSize returns how much of r to copy at once to or from an offset. It is 0 if r starts
// with a word that two SGEs share.
func chunkSize(r *wv.Request, offset uint64) int {
	size := r.Length
	if size > directChunk {
		size = sglist.WholeWords(offset, directChunk)
	}
	return sglist.UpToSplitWord(r.SGList, offset, size)
}

func copySplitWord(r *wv.Request, remote []byte) (size int) {
	if r.Op == wv.OpWrite {
		sglist.GatherWord(remote, r.SGList)
	} else {
		sglist.ScatterWord(remote, r.SGList)
	}
	return len(remote)
}

// dropLoan ends a copy whose loan has gone. The request then goes another way.
func (l *link) dropLoan(b *borrowing) (more bool) {
	cpu.Publish(&l.mine.copying, 0)
	l.giveBack(func(other *borrowing) bool { return other == b })
	return true
}

// A copy that the lender has given up on is made again, but an atomic might then count twice.
var errAtomicInDoubt = fault.New(nd.IOTimeout,
	"this process stood still in the middle of an atomic while the peer took its memory back, so the word may or may not have changed")

// DirectTraffic implements soft.LendingLink. What one side has written, the other has received.
func (l *link) DirectTraffic() (sent, received soft.Tally) {
	if l.isOver {
		return l.finalSent, l.finalReceived
	}
	return l.mine.direct[0].Plus(l.peer.direct[1]), l.mine.direct[1].Plus(l.peer.direct[0])
}
