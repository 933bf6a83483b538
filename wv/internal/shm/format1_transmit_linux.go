package shm

import (
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/sglist"
	"github.com/netdirect-go/netdirect/wv/internal/soft"
)

// bulkChunk is the most that one slot carries in the bulk.
const bulkChunk = 32 << 10

// A slotWriter fills our ring and bulk in version 1.
type slotWriter struct {
	ring     *[slotCount]slot
	bulk     *[bulkSize]byte
	produced uint64   // slots
	acked    cpu.Hint // likewise; changes only under the lock

	bulkHead, bulkTail uint32            // they run on, and wrap at bulkSize
	bulkHeads          [slotCount]uint32 // bulkHead after each slot
	trim               soft.Timer
	trimmed            uint64 // what produced was when the timer last looked
}

// Transmit implements soft.Link.
func (l *slotLink) Transmit(*wv.Request) (moved bool) {
	if l.peer.farewell.Load() != 0 {
		l.noticeFarewell()
		return false
	}
	moved = l.readAcks()
	for l.produced-uint64(l.acked.Load()) < slotCount && !l.pair.Ended() {
		m := l.pair.NextMessage()
		if m == nil || !l.putSlot(m) {
			break
		}
		moved = true
	}
	return moved
}

// putSlot sends the next fragment of m, if the bulk has room for it.
func (l *slotLink) putSlot(m *soft.Message) bool {
	s, k, left := &l.ring[l.produced%slotCount], kindOf(m), m.Length-m.Done
	h, data := slotHeader(k)<<slotKindShift, s.body[:]
	if k.hasTarget() {
		putTarget(data, m)
		data = data[targetSize:]
	}
	if k == kindRead {
		left = 0
	}
	if left <= len(data) {
		data = data[:left]
	} else {
		room, offset := l.takeBulk(min(left, bulkChunk))
		if room == nil {
			return false
		}
		le.PutUint32(data, offset)
		h, data = h|slotBulkFlag, room
	}
	m.CopyTo(data, sglist.Local)
	if k == kindSend && m.Flags&nd.OpSendAndSolicitEvent != 0 {
		h |= slotSolicitedFlag
	}
	l.bulkHeads[l.produced%slotCount] = l.bulkHead
	l.produced++
	if len(data) == left {
		h |= slotLastFlag
		l.pair.EmittedMessage(m, l.produced)
	}
	h |= slotHeader(len(data))<<slotLengthShift | slotHeader(uint16(l.consumed.Load()))<<slotAckShift | slotHeader(uint16(l.produced))
	cpu.Sync()
	atomic.StoreUint64(&s.header, uint64(h))
	l.announce(newRequests)
	return true
}

// takeBulk returns room for up to size bytes, or nil.
func (l *slotLink) takeBulk(size int) (room []byte, offset uint32) {
	if uint64(l.acked.Load()) == l.produced { // start over, so that light traffic touches few pages
		l.bulkHead, l.bulkTail = 0, 0
	}
	offset = l.bulkHead % bulkSize
	size = min(size, bulkSize-int(offset))
	head := l.bulkHead + uint32(size+lineSize-1)&^(lineSize-1)
	if head-l.bulkTail > bulkSize {
		return nil, 0
	}
	l.bulkHead = head
	if head > lightLap && !l.trim.Running() {
		l.trim.Start(l.pair, trimTime, l.trimBulk)
	}
	return l.bulk[offset:][:size], offset
}

// trimBulk gives back the pages of a bulk that has been idle since it last looked.
func (l *slotLink) trimBulk() {
	if l.trimmed != l.produced || l.bulkHead != l.bulkTail {
		l.trimmed = l.produced
		l.trim.Start(l.pair, trimTime, l.trimBulk)
		return
	}
	_ = unix.Madvise(l.bulk[:], unix.MADV_REMOVE) // at worst the pages stay
}

// readAcks looks at the peer's consumed, and reports whether that has news.
func (l *slotLink) readAcks() bool {
	consumed, acked := atomic.LoadUint64(&l.peer.consumed[0]), uint64(l.acked.Load())
	switch {
	case consumed > l.produced || consumed < acked:
		l.malformed("the peer claims to have taken %d slots of %d", consumed, l.produced)
	case consumed > acked:
		cpu.Sync()
		l.acked.Store(int64(consumed))
		l.bulkTail = l.bulkHeads[(consumed-1)%slotCount]
		l.pair.Acknowledged(consumed)
		return true
	}
	return false
}
