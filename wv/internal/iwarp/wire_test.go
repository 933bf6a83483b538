package iwarp_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
)

// The wire format, written from the RFCs. It shares nothing with the provider, so
// that a mistake there cannot cancel out.

var be = binary.BigEndian

const (
	requestKey = "MPA ID Req Frame"
	replyKey   = "MPA ID Rep Frame"

	flagMarkers  = 0x80
	flagCRC      = 0x40
	flagReject   = 0x20
	flagEnhanced = 0x10

	peerToPeer   = 0x8000 // in ird
	readyBySend  = 0x4000 // in ird
	readyByWrite = 0x8000 // in ord
	readyByRead  = 0x4000 // in ord
	unnegotiated = 0x3fff
)

// An mpa is a request or reply.
type mpa struct {
	flags, revision byte
	ird, ord        uint16
	data            string
}

func enhanced(ird, ord uint16) mpa { return mpa{flags: flagEnhanced, revision: 2, ird: ird, ord: ord} }

func (m mpa) flagged(flags byte) mpa   { m.flags |= flags; return m }
func (m mpa) carrying(data string) mpa { m.data = data; return m }
func (m mpa) hasLimits() bool          { return m.revision >= 2 && m.flags&flagEnhanced != 0 }

func (m mpa) encode(key string) []byte {
	var data []byte
	if m.hasLimits() {
		data = be.AppendUint16(be.AppendUint16(nil, m.ird), m.ord)
	}
	data = append(data, m.data...)
	return append(be.AppendUint16(append([]byte(key), m.flags, m.revision), uint16(len(data))), data...)
}

func readMPA(r io.Reader, key string) (mpa, error) {
	head := make([]byte, 20)
	if _, err := io.ReadFull(r, head); err != nil {
		return mpa{}, err
	}
	m, data := mpa{flags: head[16], revision: head[17]}, make([]byte, be.Uint16(head[18:]))
	if string(head[:16]) != key || len(data) > 512 || m.hasLimits() && len(data) < 4 {
		return mpa{}, fmt.Errorf("%q is no %s", head, key)
	}
	_, err := io.ReadFull(r, data)
	if m.hasLimits() {
		m.ird, m.ord, data = be.Uint16(data), be.Uint16(data[2:]), data[4:]
	}
	m.data = string(data)
	return m, err
}

const (
	opWrite = iota
	opReadRequest
	opReadResponse
	opSend
	opSendInvalidate
	opSendSolicited
	opSendSolicitedInvalidate
	opTerminate
	opImmediate
	opImmediateSolicited
	opAtomicRequest
	opAtomicResponse

	ddpTagged   = 0x80
	ddpLast     = 0x40
	ddpVersion1 = 0x01
	rdmap1      = 0x40
)

// A segment is a DDP segment. RDMAP's own headers count as payload.
type segment struct {
	ddp, rdmap     byte
	stag           uint32
	to             uint64
	queue, msn, mo uint32
	payload        string
}

func tagged(op byte, stag uint32, to uint64, payload string) segment {
	return segment{ddp: ddpTagged | ddpLast | ddpVersion1, rdmap: rdmap1 | op, stag: stag, to: to, payload: payload}
}

func untagged(op byte, queue, msn uint32, payload string) segment {
	return segment{ddp: ddpLast | ddpVersion1, rdmap: rdmap1 | op, queue: queue, msn: msn, payload: payload}
}

// A target is memory as a peer names it.
type target struct {
	stag uint32
	to   uint64
}

func (t target) plus(offset int) target { return target{t.stag, t.to + uint64(offset)} }

func write(at target, payload string) segment { return tagged(opWrite, at.stag, at.to, payload) }
func response(at target, payload string) segment {
	return tagged(opReadResponse, at.stag, at.to, payload)
}
func send(msn uint32, payload string) segment { return untagged(opSend, 0, msn, payload) }

// peerSink is where the scripted peer wants the responses to its Reads.
var peerSink = target{0x51525354, 0x1000_0000_0000}

func read(msn uint32, source target, size int) segment {
	body := be.AppendUint64(be.AppendUint32(nil, peerSink.stag), peerSink.to)
	body = be.AppendUint64(be.AppendUint32(be.AppendUint32(body, uint32(size)), source.stag), source.to)
	return untagged(opReadRequest, 1, msn, string(body))
}

func immediate(msn uint32, data uint64) segment {
	return untagged(opImmediate, 0, msn, string(be.AppendUint64(nil, data)))
}

// An atomicOp is the part of an Atomic Request that says what to do.
type atomicOp struct {
	code                                 uint32
	data, dataMask, compare, compareMask uint64
}

const allBits = 1<<64 - 1

func fetchAdd(add uint64) atomicOp          { return atomicOp{0, add, 0, 0, allBits} }
func cmpSwap(compare, swap uint64) atomicOp { return atomicOp{2, swap, allBits, compare, allBits} }

func atomicRequest(msn, identifier uint32, word target, op atomicOp) segment {
	body, _ := binary.Append(nil, be, []uint32{op.code, identifier, word.stag})
	body, _ = binary.Append(body, be, []uint64{word.to, op.data, op.dataMask, op.compare, op.compareMask})
	return untagged(opAtomicRequest, 1, msn, string(body))
}

func atomicResponse(msn, identifier uint32, old uint64) segment {
	return untagged(opAtomicResponse, 3, msn, string(be.AppendUint64(be.AppendUint32(nil, identifier), old)))
}

// sink returns where a Read Request wants its response.
func (s segment) sink() target {
	return target{be.Uint32([]byte(s.payload)), be.Uint64([]byte(s.payload[4:]))}
}

// A cause is the layer, error type and error code of a Terminate.
type cause struct{ layer, kind, code byte }

// terminate quotes the offender, unless that is the zero segment, or is tagged
// where the error type implies an untagged one.
func terminate(c cause, offender segment) segment {
	body := []byte{c.layer<<4 | c.kind, c.code, 0, 0}
	if offender != (segment{}) && (c.kind != 2 || offender.ddp&ddpTagged == 0) {
		body[2] = 0xc0
		body = append(body, offender.header()...)
		if offender.op() == opReadRequest && c.layer == 0 {
			body[2] |= 0x20
			body = append(body, offender.payload...)
		}
	}
	return untagged(opTerminate, 2, 1, string(body))
}

func (s segment) op() byte     { return s.rdmap & 0xf }
func (s segment) isLast() bool { return s.ddp&ddpLast != 0 }

func (s segment) unfinished() segment     { s.ddp &^= ddpLast; return s }
func (s segment) at(mo int) segment       { s.mo = uint32(mo); return s }
func (s segment) as(op byte) segment      { s.rdmap = s.rdmap&0xf0 | op; return s }
func (s segment) naming(t target) segment { s.stag = t.stag; return s }

func (s segment) String() string {
	return fmt.Sprintf("{control %02x%02x, stag %#x, to %#x, queue %d, msn %d, mo %d, %d bytes %.56x}",
		s.ddp, s.rdmap, s.stag, s.to, s.queue, s.msn, s.mo, len(s.payload), s.payload)
}

// header returns the frame's length field and the DDP header.
func (s segment) header() []byte {
	b := be.AppendUint32([]byte{0, 0, s.ddp, s.rdmap}, s.stag)
	if s.ddp&ddpTagged != 0 {
		b = be.AppendUint64(b, s.to)
	} else {
		b = be.AppendUint32(be.AppendUint32(be.AppendUint32(b, s.queue), s.msn), s.mo)
	}
	be.PutUint16(b, uint16(len(b)-2+len(s.payload)))
	return b
}

func (s segment) frame(crc bool) []byte { return seal(append(s.header(), s.payload...), crc) }

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// seal appends the padding and the CRC field.
func seal(body []byte, crc bool) []byte {
	for len(body)%4 != 0 {
		body = append(body, 0)
	}
	var sum uint32
	if crc {
		sum = crc32.Checksum(body, castagnoli)
	}
	return binary.LittleEndian.AppendUint32(body, sum)
}

var errBadFrame = errors.New("a frame is too short, or has the wrong padding or CRC")

func readSegment(r io.Reader, crc bool) (segment, error) {
	var length [2]byte
	if _, err := io.ReadFull(r, length[:]); err != nil {
		return segment{}, err
	}
	size := 2 + int(be.Uint16(length[:]))
	frame := append(length[:], make([]byte, (size+3)/4*4+2)...)
	if _, err := io.ReadFull(r, frame[2:]); err != nil {
		return segment{}, fmt.Errorf("%w: %v", io.ErrUnexpectedEOF, err) //nolint:errorlint // an EOF here is no clean end
	}
	s, header := segment{ddp: frame[2], rdmap: frame[3], stag: be.Uint32(frame[4:])}, 20
	if s.ddp&ddpTagged != 0 {
		header = 16
	}
	if size < header || string(seal(frame[:size:size], crc)) != string(frame) {
		return s, errBadFrame
	}
	if s.payload = string(frame[header:size]); s.ddp&ddpTagged != 0 {
		s.to = be.Uint64(frame[8:])
	} else {
		s.queue, s.msn, s.mo = be.Uint32(frame[8:]), be.Uint32(frame[12:]), be.Uint32(frame[16:])
	}
	return s, nil
}
