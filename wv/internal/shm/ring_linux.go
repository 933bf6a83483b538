package shm

import (
	"math"
	"sync/atomic"
	"unsafe"

	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/soft"
)

const (
	ringSize   = 512 << 10
	bodySize   = lineSize - sendOffset
	sendOffset = 16
)

// A ring holds records, each of whole lines and with one fragment of a message. A
// position counts the bytes of all laps so far.
type ring [ringSize]byte

// A record starts with this line. The body starts with the parameters of the record's kind.
// A fragment that fits behind those lies there, and any other starts with the next line.
type record struct {
	header uint64 // written last
	ack    uint64 // the position up to which the writer has consumed the reader's requests
	body   [bodySize]byte
}

// at returns the record at a position, which is a multiple of lineSize.
func (r *ring) at(position uint64) *record {
	return (*record)(unsafe.Add(unsafe.Pointer(r), position%ringSize&^(lineSize-1)))
}

// bytes returns a part of the record, which the caller has found to be within the ring.
func (r *record) bytes(offset uint64, length int) []byte {
	return (*[math.MaxUint32]byte)(unsafe.Add(unsafe.Pointer(r), offset))[:uint32(length)]
}

// A header is the upper half of a record's first word. It has, from the lowest bit: the
// fragment's length (20 bits), the kind (4) and flags. The lower half is the tag of the record's position.
//
// Before a writer publishes a record, it makes sure that what is left from an earlier
// lap at the next position does not have the tag of that position.
type header uint32

const (
	kindShift = 20
	maxLength = 1<<kindShift - 1

	kindMask      header = 0xf << kindShift
	lastFlag      header = 1 << 24 // the fragment ends its message
	solicitedFlag header = 1 << 25
	wrapFlag      header = 1 << 26 // the next record starts the next lap
	loneFlag      header = 1 << 27 // a hint that no other message is under way
	uncachedFlag  header = 1 << 28 // a hint that the message is too long to be worth caching
	skipFlag      header = 1 << 29 // the next record starts skipSize bytes after this one's end
	restartFlag   header = 1 << 30 // the writer's own note that the last lap ended early

	gapFlags = wrapFlag | skipFlag
	skipSize = 2 * lineSize
)

// gapAt returns how much is unused behind a record that ends at a position.
func (h header) gapAt(end uint64) uint64 {
	switch {
	case h&wrapFlag != 0:
		return nextLap(end) - end
	case h&skipFlag != 0:
		return skipSize
	}
	return 0
}

// tagOf never returns 0, which is what a fresh page holds.
func tagOf(position uint64) uint32 { return uint32(position) + 1 }

// holds reports whether the record of a position has been published.
func (r *ring) holds(position uint64) bool {
	return uint32(atomic.LoadUint64(&r.at(position).header)) == tagOf(position)
}

// load returns the header, and whether this is the record at that position.
func (r *record) load(position uint64) (_ header, isThere bool) {
	word := atomic.LoadUint64(&r.header)
	return header(word >> 32), uint32(word) == tagOf(position)
}

func (h header) length() int  { return int(h & maxLength) }
func (h header) kind() kind   { return kind(h & kindMask >> kindShift) }
func (h header) isLast() bool { return h&lastFlag != 0 }

// isWholeSend reports whether the record ends a Send, and the next one follows it without a gap.
func (h header) isWholeSend() bool { return h&(kindMask|lastFlag|gapFlags) == lastFlag }

// A kind says what a fragment is part of. Parameters are in little-endian order. Those of all
// but a Send and a response start with a target: an address (8 bytes), a key (4), and the bytes
// left in the message (4).
type kind uint8

const (
	kindSend kind = iota
	kindWrite
	kindRead     // has no data
	kindResponse // to a Read, or with the old value in host order to an atomic
	kindEmpty    // only has flags, and may be in either ring
	// The target is followed by the immediate value and the length of the whole Write, in 4
	// bytes each. The last fragment uses up a Receive.
	kindWriteWithImmediate
	// An atomic has no data. The target is followed by the value to add or swap in, and that
	// to compare, in 8 bytes each.
	kindFetchAndAdd
	kindCompareAndSwap
)

const targetSize = 16

var kinds = [wv.Opcodes]kind{
	wv.OpSend: kindSend, wv.OpWrite: kindWrite, wv.OpRead: kindRead,
	wv.OpWriteWithImmediate: kindWriteWithImmediate, wv.OpFetchAndAdd: kindFetchAndAdd, wv.OpCompareAndSwap: kindCompareAndSwap,
}

// dataOffset returns where a fragment lies in its record, if it fits in the first line.
func (k kind) dataOffset() uint64 { return sendOffset + uint64(parameterSizes[k%16]) }

var parameterSizes = [16]uint8{
	kindWrite: targetSize, kindRead: targetSize, kindWriteWithImmediate: targetSize + 8,
	kindFetchAndAdd: targetSize + 16, kindCompareAndSwap: targetSize + 16,
}

// putParameters is for what is left of a request that is no Send, after sent bytes.
func (r *record) putParameters(request *wv.Request, sent int) {
	le.PutUint64(r.body[:], request.RemoteAddress)
	le.PutUint32(r.body[8:], uint32(request.RemoteKey))
	le.PutUint32(r.body[12:], uint32(request.Length))
	if request.Op == wv.OpWriteWithImmediate {
		le.PutUint32(r.body[targetSize:], uint32(request.Value))
		le.PutUint32(r.body[targetSize+4:], uint32(sent+request.Length))
	} else if request.Op.IsAtomic() {
		le.PutUint64(r.body[targetSize:], request.Value)
		le.PutUint64(r.body[targetSize+8:], request.Compare)
	}
}

func (r *record) target() soft.Target {
	return soft.Target{Address: le.Uint64(r.body[:]), Key: wv.Key(le.Uint32(r.body[8:])), Length: int(le.Uint32(r.body[12:]))}
}

func (r *record) immediate() (value uint32, length int) {
	return le.Uint32(r.body[targetSize:]), int(le.Uint32(r.body[targetSize+4:]))
}

func (r *record) operands() wv.Operands {
	return wv.Operands{Value: le.Uint64(r.body[targetSize:]), Compare: le.Uint64(r.body[targetSize+8:])}
}

// layOut returns where a fragment starts in its record, and the size of that.
func layOut(dataOffset uint64, length int) (start, size uint64) {
	if dataOffset+uint64(length) <= lineSize {
		return dataOffset, lineSize
	}
	return lineSize, (uint64(length) + 2*lineSize - 1) &^ (lineSize - 1)
}

// nextLap returns the first position from this one on that starts a lap.
func nextLap(position uint64) uint64 { return (position + ringSize - 1) &^ (ringSize - 1) }
