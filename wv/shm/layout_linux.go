package shm

import (
	"sync/atomic"
	"unsafe"

	"github.com/netdirect-go/netdirect/wv/internal/soft"
)

// This file is version 1 of the shared memory's format. The peer can change any
// of it at any time, so each value is read once, and checked before it is used.

const (
	slotCount  = 256
	bulkSize   = 512 << 10
	maxLoans   = 64
	pageSize   = 4096
	lineSize   = 64
	headerSize = 8
)

// An area is the memory of one connection. Index 0 is the connector's, and 1 the
// acceptor's; each side writes its own ring and bulk.
type area struct {
	sides [2]side
	_     [pageSize - 2*unsafe.Sizeof(side{})]byte
	rings [2][slotCount]slot
	_     [64<<10 - pageSize - 2*slotCount*lineSize]byte // so that bulk starts on a page of any size
	bulks [2][bulkSize]byte
}

const areaSize = int(unsafe.Sizeof(area{}))

// A side is what one end publishes. Words that change at different times have
// 128 bytes to themselves, since processors fetch lines in pairs.
type side struct {
	consumed atomic.Uint64 // slots of the peer's ring that are dealt with
	_        [120]byte
	farewell atomic.Uint64 // 0 while the connection lasts
	asleep   atomic.Uint32 // the news to wake this side for; the peer clears it as it does
	_        [116]byte
	copying  atomic.Uint32 // 1 + the index of the peer's loan that this side is using
	_        [124]byte
	loans    [maxLoans]atomic.Uint64 // the serial number of each live loan, or 0
	shortcut shortcut
	_        [64]byte
}

// A shortcut may stand in for the next slot of its side's ring, once the peer has
// consumed the last one that it stood in for. A reply gets across sooner in a line
// that is always the same, because its writer can then fetch that in advance.
type shortcut struct {
	header uint64
	body   [lineSize - 16]byte
	number uint64 // the slot's, in full; written last
}

// mayCut reports whether the slot after count others may take the shortcut. One
// lap in 128 may not, or a header in the ring could last until its number came again.
func mayCut(count uint64) bool { return count/slotCount%128 != 127 }

// follows reports whether s stands in for the slot after count others.
func (s *shortcut) follows(count uint64) bool { return atomic.LoadUint64(&s.number) == count+1 }

func (s *shortcut) slot() *slot { return (*slot)(unsafe.Pointer(s)) }

// News is what a sleeping side waits for.
type news uint32

const (
	newSlots news = 1 << iota
	newAcks
)

// abandoned replaces copying when the lender has given up waiting.
const abandoned = ^uint32(0)

// A slot is one cache line, and carries one fragment of a message. The body of a
// Write or Read starts with a target. The fragment's data follows, or else the
// offset of that data in the bulk.
//
// The body of a bundle is several whole, unsolicited Sends of one size, back to
// back. Its header's length has that size in the low byte, and their count above.
type slot struct {
	header uint64 // written last
	body   [lineSize - headerSize]byte
}

// A target is an address, a key, and the bytes left in the message: 8, 4 and 4
// bytes in little-endian order.
const targetSize = 16

// A header has, from the lowest bit: the slot's number, from 1 (16 bits); the
// sender's consumed (16); the kind (4); flags (4); the fragment's length (17); and
// as a hint, how many further slots were published with this one (7).
type header uint64

const (
	ackShift    = 16
	kindShift   = 32
	lengthShift = 40
	bundleShift = 8 // within the length
	batchShift  = 57
	maxBatch    = 64

	kindMask      header = 0xf << kindShift
	lastFlag      header = 1 << 36
	solicitedFlag header = 1 << 37
	bulkFlag      header = 1 << 38
	hugeFlag      header = 1 << 39 // a hint that the message is too long to be worth caching
)

type kind uint8

const (
	kindSend kind = iota
	kindWrite
	kindRead
	kindResponse
	kindBundle
)

func bytesOf(slots []slot) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(slots))), len(slots)*lineSize)
}

func (s *slot) load() header { return header(atomic.LoadUint64(&s.header)) }

// follows reports whether h is that of the slot after count others.
func (h header) follows(count uint64) bool { return uint16(h) == uint16(count+1) }

// isPlainSend reports whether the slot's body holds all of an unsolicited Send.
func (h header) isPlainSend() bool {
	return h&(kindMask|lastFlag|solicitedFlag|bulkFlag) == lastFlag && h.length() <= len(slot{}.body)
}

// sends returns the size and the count of the whole, unsolicited Sends in the
// slot's body. The count is 0 if it holds something else, or they do not fit.
func (h header) sends() (size, count int) {
	switch h & (kindMask | lastFlag | solicitedFlag | bulkFlag) {
	case header(kindSend)<<kindShift | lastFlag:
		size, count = h.length(), 1
	case header(kindBundle)<<kindShift | lastFlag:
		size, count = h.length()&0xff, h.length()>>bundleShift
	}
	if max(size, 1)*count > len(slot{}.body) {
		return 0, 0
	}
	return size, count
}

func (h header) ack() uint16  { return uint16(h >> ackShift) }
func (h header) kind() kind   { return kind(h & kindMask >> kindShift) }
func (h header) length() int  { return int(h >> lengthShift & (1<<(batchShift-lengthShift) - 1)) }
func (h header) further() int { return int(h >> batchShift) }

// A farewell has, from the lowest bit: the number of the refused message (32
// bits), the soft.Refusal (8), and flags. Reads are numbered from 1; Sends and
// Writes together from 0.
type farewell uint64

const (
	refusalShift          = 32
	ofReadFlag   farewell = 1 << 62
	endedFlag    farewell = 1 << 63
)

func (f farewell) number() uint32        { return uint32(f) }
func (f farewell) refusal() soft.Refusal { return soft.Refusal(f >> refusalShift) }
