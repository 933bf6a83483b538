package iwarp

import (
	"encoding/binary"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/sglist"
	"github.com/netdirect-go/netdirect/wv/internal/soft"
)

// This file is RFC 7306: immediate data and atomics. Each message is one untagged
// segment, and its RDMAP header is handled here as that segment's payload.

const (
	// Of the 8 bytes of immediate data, the first 4 are the value, and the rest are 0.
	immediateSize  = 8
	immediateFrame = untaggedSize + immediateSize + crcSize
	// A request is the operation, an identifier and the key (4 bytes each); and the address,
	// the value to add or swap in, its mask, the value to compare, and its mask (8 each).
	atomicRequestSize = 52
	// A response is the request's identifier, and the old value.
	atomicResponseSize = 12
)

// An atomicOpcode is the operation of a request, in the low bits of its first word.
type atomicOpcode uint32

const (
	atomicFetchAdd   atomicOpcode = 0
	atomicCmpSwap    atomicOpcode = 2
	atomicOpcodeMask atomicOpcode = 0xf
)

func (o opcode) isImmediate() bool { return o == opImmediate || o == opImmediateSolicited }

// addExtension is addFrame for an atomic, its response, or a Write with immediate data.
func (l *link) addExtension(b *batch, m *soft.Message) bool {
	t, be := &l.tx, binary.BigEndian
	payload := b.free()[untaggedSize:untaggedSize]
	switch m.Op {
	case wv.OpWriteWithImmediate:
		if !l.addFrame(b, m) {
			return false
		}
		op := opImmediate
		if m.Flags&nd.OpSendAndSolicitEvent != 0 {
			op = opImmediateSolicited
		}
		t.sends++
		payload = b.free()[untaggedSize:untaggedSize]
		l.closeFrame(b, op, t.sends, be.AppendUint64(payload, uint64(m.Immediate)<<32))
	case wv.OpFetchAndAdd, wv.OpCompareAndSwap:
		t.reads++
		l.closeFrame(b, opAtomicRequest, t.reads, appendAtomic(payload, l.pair.AtomicOf(m.Request), t.reads, m.Request))
	case soft.OpAtomicResponse:
		t.atomicResponses++
		old := binary.NativeEndian.Uint64(m.Take(wv.AtomicSize))
		l.closeFrame(b, opAtomicResponse, t.atomicResponses, be.AppendUint64(be.AppendUint32(payload, l.pair.OldestResponse().Number), old))
	}
	return true
}

func appendAtomic(b []byte, a soft.Atomic, identifier uint32, r *wv.Request) []byte {
	be, op, mask := binary.BigEndian, atomicFetchAdd, a.CarryStops
	if a.Op == wv.OpCompareAndSwap {
		op, mask = atomicCmpSwap, ^a.NotSwapped
	}
	b = be.AppendUint32(be.AppendUint32(be.AppendUint32(b, uint32(op)), identifier), uint32(r.RemoteKey))
	for _, field := range [...]uint64{r.RemoteAddress, a.Value, mask, a.Compare, ^a.NotCompared} {
		b = be.AppendUint64(b, field)
	}
	return b
}

// closeFrame adds a whole message, whose payload is in its place in the batch already.
func (l *link) closeFrame(b *batch, op opcode, number uint32, payload []byte) {
	s := newSegment(op)
	s.control, s.number, s.payload = s.control|lastBit, number, len(payload)
	size := s.put(b.free()) + s.payload
	b.grow(size + putTrailer(b.free()[size:], size, l.checksum(0, b.free()[:size]), l.crc))
	b.frames = append(b.frames, frame{end: b.size, endsSend: op.isImmediate()})
	l.tx.hasExtended = true
}

// awaits reports whether op is the kind of response that is due next.
func (l *link) awaits(op opcode) bool {
	r := l.pair.OutstandingRead(0)
	return r != nil && r.Op.IsAtomic() == (op == opAtomicResponse)
}

// checkExtension is check for the opcodes beyond RFC 5040.
func (l *link) checkExtension(s *segment) (code terminateCode, violated bool) {
	var before uint32
	var size int
	switch op := s.control.op(); {
	case op.isImmediate():
		before, size = l.rx.sends, immediateSize
	case op == opAtomicRequest:
		before, size = l.rx.reads, atomicRequestSize
	case op == opAtomicResponse && l.awaits(op):
		before, size = l.rx.atomicResponses, atomicResponseSize
	default:
		return codeUnexpectedOpcode, true
	}
	switch {
	case s.queue != s.control.op().queue():
		return codeBadQueue, true
	case s.number != before+1:
		return codeBadNumber, true
	case s.offset != 0:
		return codeBadOffset, true
	case s.payload > size || !s.control.last():
		return codeTooLong, true
	}
	return codeStreamCatastrophe, s.payload < size
}

// deliverControl is deliver for a Terminate, and for the opcodes after it.
func (l *link) deliverControl(op opcode, payload []byte) bool {
	switch op {
	case opImmediate, opImmediateSolicited:
		if !l.pair.HasReceive() {
			return false
		}
		l.pair.ReceivedImmediate(binary.BigEndian.Uint32(payload), l.rx.written, op == opImmediateSolicited)
		l.rx.sends++
		l.rx.written = 0
		return true
	case opAtomicRequest:
		return l.serveAtomic(payload)
	case opAtomicResponse:
		return l.placeOldValue(payload)
	case opTerminate:
		l.terminated(payload)
	}
	return false
}

func (l *link) serveAtomic(request []byte) bool {
	be := binary.BigEndian
	a := soft.Atomic{Operands: wv.Operands{Value: be.Uint64(request[20:]), Compare: be.Uint64(request[36:])}}
	switch mask := be.Uint64(request[28:]); atomicOpcode(be.Uint32(request)) & atomicOpcodeMask {
	case atomicFetchAdd:
		a.Op, a.CarryStops = wv.OpFetchAndAdd, mask
	case atomicCmpSwap:
		a.Op, a.NotSwapped, a.NotCompared = wv.OpCompareAndSwap, ^mask, ^be.Uint64(request[44:])
	default:
		l.violate(codeUnexpectedOpcode)
		return false
	}
	l.rx.reads++
	return l.pair.ServeAtomic(&a, be.Uint64(request[12:]), wv.Key(be.Uint32(request[8:])), be.Uint32(request[4:]))
}

func (l *link) placeOldValue(response []byte) bool {
	if identifier := binary.BigEndian.Uint32(response); identifier != l.rx.responses+1 {
		l.rx.violation = codeStreamCatastrophe
		l.pair.Refuse(soft.UnexpectedResponse, "it answers the atomic %d, and %d is due", identifier, l.rx.responses+1)
		return false
	}
	sink := l.pair.PlaceResponse(0, wv.AtomicSize, true)
	if sink == nil {
		return false
	}
	binary.NativeEndian.PutUint64(sglist.Bytes(&sink.SGList[0]), binary.BigEndian.Uint64(response[4:]))
	sink.Done = wv.AtomicSize
	l.rx.atomicResponses++
	l.rx.responses++
	l.pair.Responded()
	return true
}
