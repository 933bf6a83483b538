package iwarp

import (
	"encoding/binary"
	"math"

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

// addImmediate follows the last frame of a Write with immediate data.
func (l *link) addImmediate(b *batch, r *wv.Request) {
	op := opImmediate
	if r.Flags&nd.OpSendAndSolicitEvent != 0 {
		op = opImmediateSolicited
	}
	l.tx.sends++
	l.addExtension(b, op, l.tx.sends, binary.BigEndian.AppendUint64(emptyPayload(b), r.Value<<32))
}

func (l *link) addAtomic(b *batch, r *wv.Request) {
	be, op, mask := binary.BigEndian, atomicFetchAdd, uint64(0)
	if r.Op == wv.OpCompareAndSwap {
		op, mask = atomicCmpSwap, math.MaxUint64
	}
	l.tx.reads++
	payload := be.AppendUint32(be.AppendUint32(be.AppendUint32(emptyPayload(b), uint32(op)), l.tx.reads), uint32(r.RemoteKey))
	for _, field := range [...]uint64{r.RemoteAddress, r.Value, mask, r.Compare, math.MaxUint64} {
		payload = be.AppendUint64(payload, field)
	}
	l.addExtension(b, opAtomicRequest, l.tx.reads, payload)
}

// addOldValue answers an atomic.
func (l *link) addOldValue(b *batch, identifier uint32, old []byte) {
	be := binary.BigEndian
	l.tx.atomicResponses++
	l.addExtension(b, opAtomicResponse, l.tx.atomicResponses,
		be.AppendUint64(be.AppendUint32(emptyPayload(b), identifier), binary.NativeEndian.Uint64(old)))
}

// emptyPayload returns the place of the next message's payload, to append to.
func emptyPayload(b *batch) []byte { return b.free()[untaggedSize:untaggedSize] }

// addExtension adds a whole message, whose payload is in that place.
func (l *link) addExtension(b *batch, op opcode, number uint32, payload []byte) {
	s := newSegment(op)
	s.control, s.number, s.payload = s.control|lastBit, number, len(payload)
	l.addStaged(b, frame{endsSend: op.isImmediate()}, s.put(b.free())+s.payload)
	l.tx.hasExtended = true
}

// awaits reports whether op is the kind of response that is due next.
func (l *link) awaits(op opcode) bool {
	if r := l.Requester.OutstandingRead(0); r != nil {
		return r.Op.IsAtomic() == (op == opAtomicResponse)
	}
	return l.signal.isUnanswered && op == opReadResponse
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
		if !l.Receiver.HasReceive() {
			return false
		}
		l.Receiver.Immediate(binary.BigEndian.Uint32(payload), l.rx.written, op == opImmediateSolicited)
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
	return l.Responder.ServeAtomic(&a, be.Uint64(request[12:]), wv.Key(be.Uint32(request[8:])), be.Uint32(request[4:]))
}

func (l *link) placeOldValue(response []byte) bool {
	if identifier := binary.BigEndian.Uint32(response); identifier != l.rx.responses+1 {
		l.rx.violation = codeStreamCatastrophe
		l.Ending.Refuse(soft.UnexpectedResponse, "it answers the atomic %d, and %d is due", identifier, l.rx.responses+1)
		return false
	}
	sink := l.Requester.NextResponse(0, wv.AtomicSize, true)
	if sink == nil {
		return false
	}
	binary.NativeEndian.PutUint64(sglist.Bytes(&sink.SGList[0]), binary.BigEndian.Uint64(response[4:]))
	l.rx.atomicResponses++
	l.rx.responses++
	l.Requester.Answered(sink)
	return true
}
