package shm

import (
	"sync/atomic"
	"unsafe"
)

// This file is version 1 of the shared memory's format, for peers that know no later one.

const (
	slotCount = 256
	bulkSize  = 512 << 10
)

// A slotArea is the memory of one connection. Its arrays are indexed by role.
type slotArea struct {
	sides [2]struct {
		side
		shortcut shortcut
		_        [64]byte
	}
	_     [2048]byte
	rings [2][slotCount]slot
	_     [64<<10 - 4096 - 2*slotCount*lineSize]byte
	bulks [2][bulkSize]byte
}

// A slot is one cache line, and carries one fragment of a message. The body of a
// Write or Read starts with a target. The fragment's data follows, or else the
// offset of that data in the bulk.
type slot struct {
	header uint64 // written last
	body   [lineSize - 8]byte
}

func (s *slot) load() slotHeader { return slotHeader(atomic.LoadUint64(&s.header)) }

// A shortcut may stand in for the next slot of its side's ring. This release only reads them.
type shortcut struct {
	header uint64
	body   [lineSize - 16]byte
	number atomic.Uint64 // the slot's, in full; written last
}

func (s *shortcut) slot() *slot { return (*slot)(unsafe.Pointer(s)) }

// A slotHeader has, from the lowest bit: the slot's number, from 1 (16 bits); the
// sender's consumed (16); the kind (4); flags (4); the fragment's length (17); and
// a hint that this release ignores (7).
type slotHeader uint64

const (
	slotAckShift    = 16
	slotKindShift   = 32
	slotLengthShift = 40

	slotLastFlag      slotHeader = 1 << 36
	slotSolicitedFlag slotHeader = 1 << 37
	slotBulkFlag      slotHeader = 1 << 38
)

// The body of a bundle is several whole, unsolicited Sends of one size, back to back.
// Its header's length has that size in the low byte, and their count above. This
// release only reads them.
const kindBundle kind = 4

// follows reports whether h is that of the slot after count others.
func (h slotHeader) follows(count uint64) bool { return uint16(h) == uint16(count+1) }
func (h slotHeader) kind() kind                { return kind(h >> slotKindShift & 0xf) }
func (h slotHeader) length() int               { return int(h >> slotLengthShift & (1<<17 - 1)) }

// inVersion2 returns a header with the same kind and flags.
func (h slotHeader) inVersion2() header {
	flags := header(h.kind()) << kindShift
	if h&slotLastFlag != 0 {
		flags |= lastFlag
	}
	if h&slotSolicitedFlag != 0 {
		flags |= solicitedFlag
	}
	return flags
}
