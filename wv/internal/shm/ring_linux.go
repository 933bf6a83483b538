package shm

import (
	"sync/atomic"
	"unsafe"
)

// This file is version 2 of the shared memory's format.

const (
	ringSize = 512 << 10
	bodySize = lineSize - 16
)

// A stream is one of the two that each side writes. Responses have their own, so
// that a Send which waits for a Receive does not hold them up.
type stream int

const (
	requests stream = iota
	responses
)

// An area is the memory of one connection.
type area struct {
	sides [2]struct {
		side
		_ [128]byte
	}
	_     [64<<10 - 2*(unsafe.Sizeof(side{})+128)]byte // so that the rings start on a page of any size
	rings [2][2]ring                                   // by role and stream
}

// A ring holds records, each of whole lines and with one fragment of a message. A
// position counts the bytes of all laps so far.
type ring [ringSize]byte

// A record starts with this line. A fragment that fits in the body, after the
// parameters of its kind, lies there. Any other starts with the next line.
type record struct {
	header uint64 // written last
	ack    uint64 // the position up to which the writer has consumed the reader's requests
	body   [bodySize]byte
}

// at returns the record at a position, which is a multiple of lineSize.
func (r *ring) at(position uint64) *record {
	return (*record)(unsafe.Pointer(&r[position%ringSize&^(lineSize-1)]))
}

// bytes returns a part of the record, which the caller has found to be within the ring.
func (r *record) bytes(offset uint64, length int) []byte {
	return (*[maxLength]byte)(unsafe.Add(unsafe.Pointer(r), offset))[:length:length]
}

func (r *record) load() header { return header(atomic.LoadUint64(&r.header)) }

// A header has, from the lowest bit: the tag of its position (32 bits), the
// fragment's length (20), the kind (4) and flags.
//
// Before a writer publishes a record, it makes sure that what is left from an earlier
// lap at the next position does not have the tag of that position.
type header uint64

const (
	lengthShift = 32
	kindShift   = 52
	maxLength   = 1<<(kindShift-lengthShift) - 1

	lastFlag      header = 1 << 56 // the fragment ends its message
	solicitedFlag header = 1 << 57
	wrapFlag      header = 1 << 58 // the next record starts the next lap
	loneFlag      header = 1 << 59 // a hint that no other message is under way
	uncachedFlag  header = 1 << 60 // a hint that the message is too long to be worth caching
)

// tagOf never returns 0, which is what a fresh page holds.
func tagOf(position uint64) header { return header(uint32(position) | 1) }

func (h header) isAt(position uint64) bool { return uint32(h) == uint32(tagOf(position)) }
func (h header) length() int               { return int(h >> lengthShift & maxLength) }
func (h header) kind() kind                { return kind(h >> kindShift & 0xf) }

// dataOffset returns where a fragment lies in its record, if it fits in the first line.
func (k kind) dataOffset() uint64 {
	if k == kindSend { // so that it folds to a constant
		return lineSize - bodySize
	}
	return lineSize - bodySize + uint64(parameterSizes[k%16])
}

// parameterSizes has how much of the body comes before a fragment.
var parameterSizes = [16]uint8{
	kindWrite: targetSize, kindRead: targetSize, kindWriteWithImmediate: targetSize + immediateSize,
	kindFetchAndAdd: targetSize + operandsSize, kindCompareAndSwap: targetSize + operandsSize,
}

// layOut returns where a fragment starts in its record, and the size of that.
func layOut(offset uint64, length int) (start, size uint64) {
	if offset+uint64(length) <= lineSize {
		return offset, lineSize
	}
	return lineSize, (uint64(length) + 2*lineSize - 1) &^ (lineSize - 1)
}

// nextLap returns the first position from this one on that starts a lap.
func nextLap(position uint64) uint64 { return (position + ringSize - 1) &^ (ringSize - 1) }

// maxLikely is the longest record whose lines are best moved together with its header's.
const maxLikely = 768

// likelySize returns how much to prefetch of a record that is about to be written or
// read, if it is as long as the last. The lines of a long one travel after its header.
func likelySize(lastSize uint64) uint64 {
	if lastSize > maxLikely {
		return lineSize
	}
	return lastSize
}
