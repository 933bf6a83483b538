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
	lastUsed *borrowing // one of those, or noLoan

	// What DirectTraffic was at the end, after which the area is gone.
	isOver                   bool
	finalSent, finalReceived soft.Tally
}

// A borrowing is our mapping of a peer's block.
type borrowing struct {
	key     wv.Key
	mark    uint64         // its index + 1, as copying has it
	serial  uint64         // of the loan
	current *atomic.Uint64 // the serial number that the peer has at that index now
	address uint64         // of the block, at the peer
	memory  []byte
	limits  [wv.Opcodes]uint64 // the size of the block, or 0 if the loan does not allow such requests
}

// noLoan allows nothing.
var noLoan borrowing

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
		serial: le.Uint64(offer[8:]), address: le.Uint64(offer[16:]),
	}
	size, writes, atomics := le.Uint64(offer[24:]), offer[3] != 0, offer[32] != 0 && b.address%wv.AtomicSize == 0
	for op, isAllowed := range [...]bool{wv.OpRead: offer[2] != 0, wv.OpWrite: writes, wv.OpFetchAndAdd: atomics, wv.OpCompareAndSwap: atomics} {
		if isAllowed {
			b.limits[op] = size
		}
	}
	l.giveBack(func(old *borrowing) bool { return old.mark == b.mark || old.key == b.key || !old.isLive() })
	if !b.isLive() {
		return
	}
	if b.memory = mapLoan(file, size, writes || atomics); b.memory != nil {
		l.borrowed = append(l.borrowed, b)
	}
}

func (l *link) giveBack(selected func(*borrowing) bool) {
	l.lastUsed = &noLoan
	l.borrowed = slices.DeleteFunc(l.borrowed, func(b *borrowing) bool {
		if !selected(b) {
			return false
		}
		unmapLoan(b.memory)
		return true
	})
}

func (l *link) returnBorrowed() { l.giveBack(func(*borrowing) bool { return true }) }

// copyOrPut copies the next chunk of r, if a loan allows all of it. What no loan allows goes through
// the ring, for the peer to serve or refuse. It reports whether it could do either.
func (l *link) copyOrPut(r *wv.Request) bool {
	b := l.lastUsed
	offset, size := r.RemoteAddress-b.address, r.Length
	if end := offset + uint64(size); b.key != r.RemoteKey || offset >= end || end > b.limits[r.Op%wv.Opcodes] {
		return l.findLoan(r)
	}
	if l.writers[requests].hasUnacked() {
		return l.awaitEmptyRing()
	}
	if size > directChunk || len(r.SGList) > 1 {
		size = chunkSize(r, offset)
	}
	if l.mine.beginCopy(b, offset); !b.isLive() {
		return l.dropLoan()
	}
	switch remote := b.bytes(offset, size); r.Op {
	case wv.OpWrite:
		sglist.Gather(remote, r.SGList, 0)
	case wv.OpRead:
		sglist.Scatter(remote, r.SGList, sglist.SharedSource)
	default:
		binary.NativeEndian.PutUint64(sglist.Bytes(&r.SGList[0]), soft.ApplyAtomic(r, remote))
	}
	if size != r.Length {
		return l.finishChunk(r, size)
	}
	mine := l.mine
	if !mine.endCopy() {
		return l.giveUpCopy(r)
	}
	l.budget -= size
	mine.tallyOf(r).Count(size)
	l.Requester.Performed(r)
	return true
}

// finishChunk follows the copy of a part of r. An empty part stands for a split word, which it copies first.
func (l *link) finishChunk(r *wv.Request, size int) (more bool) {
	if b := l.lastUsed; size == 0 {
		size = copySplitWord(r, b.bytes(r.RemoteAddress-b.address, sglist.WordSize))
	}
	if !l.mine.endCopy() {
		return l.giveUpCopy(r)
	}
	l.budget -= size
	l.mine.tallyOf(r).Bytes += uint64(size)
	sglist.Skip(r, size)
	if r.RemoteAddress += uint64(size); r.Length == 0 {
		l.mine.tallyOf(r).Messages++
		l.Requester.Performed(r)
	}
	return true
}

// findLoan is copyOrPut for a request that the loan last used does not allow.
func (l *link) findLoan(r *wv.Request) bool {
	for _, b := range l.borrowed {
		if b.key == r.RemoteKey && b != l.lastUsed {
			l.lastUsed = b
			return l.copyOrPut(r)
		}
	}
	return l.putRequest(r)
}

// awaitEmptyRing keeps a copy from overtaking the requests in the ring, of which the peer may yet refuse one.
func (l *link) awaitEmptyRing() (isEmpty bool) {
	w := &l.writers[requests]
	if l.readAck(w, false); w.hasUnacked() {
		w.awaitAll()
	}
	return !w.hasUnacked()
}

// beginCopy tells the lender of a copy. The caller must then check that the loan isLive.
func (s *side) beginCopy(b *borrowing, offset uint64) {
	cpu.Publish(&s.chunk, 1+offset)
	atomic.StoreUint64(&s.copying, b.mark)
	cpu.Sync()
}

// endCopy reports whether the lender has waited for the copy. One that gives up after this
// look finds the copy whole.
func (s *side) endCopy() bool {
	cpu.Sync()
	if cpu.Observe(&s.copying) > maxLoans {
		return false
	}
	cpu.Publish(&s.copying, 0)
	return true
}

func (s *side) tallyOf(r *wv.Request) *soft.Tally {
	if r.Op.Fetches() {
		return &s.direct[1]
	}
	return &s.direct[0]
}

func (l *link) giveUpCopy(r *wv.Request) (more bool) {
	if r.Op.IsAtomic() {
		l.Ending.Fail(r, errAtomicInDoubt)
		return false
	}
	return l.dropLoan()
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
func (l *link) dropLoan() (more bool) {
	cpu.Publish(&l.mine.copying, 0)
	gone := l.lastUsed
	l.giveBack(func(b *borrowing) bool { return b == gone })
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
