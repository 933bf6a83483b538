package iwarp

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/soft"
)

// A frame (an MPA FPDU) is a 16-bit length, a DDP segment of that length, padding
// to a multiple of four, and a CRC, which is there even if it is not in use.
const (
	lengthSize = 2
	crcSize    = 4
	maxSegment = 1<<16 - 1
	maxFrame   = lengthSize + maxSegment + 3 + crcSize

	// The sizes of the headers, each with the frame's length before it.
	controlSize     = lengthSize + 2
	taggedSize      = controlSize + 12
	untaggedSize    = controlSize + 16
	readRequestSize = untaggedSize + 28
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// trailerSize returns the padding and CRC after size bytes of a frame.
func trailerSize(size int) int { return -size&3 + crcSize }

// control is DDP's control byte and then RDMAP's.
type control uint16

const (
	taggedBit      control = 0x8000
	lastBit        control = 0x4000
	ddpVersionMask control = 0x0300
	ddpVersion     control = 0x0100
	rdmapMask      control = 0x00c0
	rdmapVersion   control = 0x0040
	opcodeMask     control = 0x000f
)

// An opcode is RDMAP's.
type opcode uint8

const (
	opWrite opcode = iota
	opReadRequest
	opReadResponse
	opSend
	opSendInvalidate
	opSendSolicited
	opSendSolicitedInvalidate
	opTerminate
	opImmediate // this and the rest are RFC 7306's
	opImmediateSolicited
	opAtomicRequest
	opAtomicResponse
)

func (o opcode) isTagged() bool { return o == opWrite || o == opReadResponse }
func (o opcode) isSend() bool   { return o >= opSend && o <= opSendSolicitedInvalidate }

// answers reports whether a frame is about this side's requests, and so need not wait behind the peer's.
func (o opcode) answers() bool {
	return o == opReadResponse || o == opAtomicResponse || o == opTerminate
}

// A queueNumber is one of DDP's untagged queues. Each numbers its messages from 1.
type queueNumber uint32

const (
	sendQueue queueNumber = iota
	readQueue
	terminateQueue
	atomicResponseQueue
)

var queues = [opcodeMask + 1]queueNumber{
	opReadRequest: readQueue, opAtomicRequest: readQueue, opTerminate: terminateQueue, opAtomicResponse: atomicResponseQueue,
}

func (o opcode) queue() queueNumber { return queues[o&opcode(opcodeMask)] }

// A segment is a DDP segment's header, with RDMAP's for a Read Request.
type segment struct {
	control control
	payload int    // the bytes after the header
	key     wv.Key // tagged: the sink; a Send: what to invalidate
	offset  uint64 // tagged: in the sink; untagged: in the message
	queue   queueNumber
	number  uint32 // of the message in its queue
	read    readRequest
}

type readRequest struct {
	sinkKey     wv.Key
	sinkAddress uint64
	source      soft.Target
}

func newSegment(op opcode) segment {
	s := segment{control: ddpVersion | rdmapVersion | control(op), queue: op.queue()}
	if op.isTagged() {
		s.control |= taggedBit
	}
	return s
}

func (c control) op() opcode   { return opcode(c & opcodeMask) }
func (c control) tagged() bool { return c&taggedBit != 0 }
func (c control) last() bool   { return c&lastBit != 0 }

func (c control) headerSize() int {
	switch {
	case c.tagged():
		return taggedSize
	case c.op() == opReadRequest:
		return readRequestSize
	}
	return untaggedSize
}

// put writes the frame's length and the header to b, and returns their size.
func (s *segment) put(b []byte) int {
	size, be := s.control.headerSize(), binary.BigEndian
	b = b[:size]
	be.PutUint16(b, uint16(size-lengthSize+s.payload))
	be.PutUint16(b[2:], uint16(s.control))
	be.PutUint32(b[4:], uint32(s.key))
	if size == taggedSize {
		be.PutUint64(b[8:], s.offset)
		return size
	}
	be.PutUint32(b[8:], uint32(s.queue))
	be.PutUint32(b[12:], s.number)
	be.PutUint32(b[16:], uint32(s.offset))
	if size == readRequestSize {
		be.PutUint32(b[20:], uint32(s.read.sinkKey))
		be.PutUint64(b[24:], s.read.sinkAddress)
		be.PutUint32(b[32:], uint32(s.read.source.Length))
		be.PutUint32(b[36:], uint32(s.read.source.Key))
		be.PutUint64(b[40:], s.read.source.Address)
	}
	return size
}

func controlOf(frame []byte) control { return control(binary.BigEndian.Uint16(frame[lengthSize:])) }

// bodySize returns the size of a frame without its trailer.
func bodySize(frame []byte) int { return lengthSize + int(binary.BigEndian.Uint16(frame)) }

// parse is the reverse of put. B holds at least DDP's part of the header.
func (s *segment) parse(b []byte) {
	be := binary.BigEndian
	s.control, s.key = controlOf(b), wv.Key(be.Uint32(b[4:]))
	size := s.control.headerSize()
	s.payload = bodySize(b) - size
	if size == taggedSize {
		s.offset = be.Uint64(b[8:])
		return
	}
	s.queue, s.number, s.offset = queueNumber(be.Uint32(b[8:])), be.Uint32(b[12:]), uint64(be.Uint32(b[16:]))
	if size == readRequestSize && len(b) >= size {
		s.read = readRequest{
			sinkKey:     wv.Key(be.Uint32(b[20:])),
			sinkAddress: be.Uint64(b[24:]),
			source:      soft.Target{Length: int(be.Uint32(b[32:])), Key: wv.Key(be.Uint32(b[36:])), Address: be.Uint64(b[40:])},
		}
	}
}

// putTrailer writes the trailer of a body of size bytes to b, and returns its
// size. Sum is the body's CRC, if that is in use.
func putTrailer(b []byte, size int, sum uint32, crc bool) int {
	padding := -size & 3
	clear(b[:padding+crcSize])
	if crc {
		binary.LittleEndian.PutUint32(b[padding:], crc32.Update(sum, castagnoli, b[:padding]))
	}
	return padding + crcSize
}

func crcMatches(frame []byte) bool {
	covered := len(frame) - crcSize
	return crc32.Checksum(frame[:covered], castagnoli) == binary.LittleEndian.Uint32(frame[covered:])
}

// sinkKey returns the key under which the Read with this number asks for its
// response. It is in no table, so it opens no memory to anything else.
func sinkKey(number uint32) wv.Key { return wv.Key(number<<8 | 1<<31 | 1) }

// readsBetween returns how many Reads after the one with the sink key first came
// the one with the key later.
func readsBetween(first, later wv.Key) uint32 { return uint32(later-first) << 1 >> 9 }
