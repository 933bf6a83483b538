package iwarp

import (
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/sglist"
	"github.com/netdirect-go/netdirect/wv/internal/soft"
)

// violate ends the connection over a frame that breaks the protocol.
func (l *link) violate(code terminateCode) {
	l.rx.violation = code
	l.Ending.Refuse(soft.Malformed, "%v", code)
}

// admit parses a frame's header, and checks all that needs no memory.
func (l *link) admit(frame []byte) bool {
	s := &l.rx.segment
	s.parse(frame)
	l.rx.hasHeader = true
	if code, violated := l.check(s); violated {
		l.violate(code)
		return false
	}
	return true
}

func (l *link) check(s *segment) (code terminateCode, violated bool) {
	c, op := s.control, s.control.op()
	switch {
	case c&ddpVersionMask != ddpVersion && c.tagged():
		return codeTaggedVersion, true
	case c&ddpVersionMask != ddpVersion:
		return codeUntaggedVersion, true
	case c&rdmapMask != rdmapVersion:
		return codeRDMAPVersion, true
	case op.isTagged() != c.tagged():
		return codeUnexpectedOpcode, true
	case op > opTerminate:
		return l.checkExtension(s)
	case op == opWrite, op == opTerminate: // a Terminate is never answered with one
		return 0, false
	case op == opReadResponse && !l.awaits(opReadResponse):
		return codeUnexpectedOpcode, true
	case op == opReadResponse:
		return codeTaggedBadKey, s.key != sinkKey(l.rx.responses+1) && s.payload > 0
	case s.queue != op.queue():
		return codeBadQueue, true
	case op == opReadRequest && s.number != l.rx.reads+1, op.isSend() && s.number != l.rx.sends+1:
		return codeBadNumber, true
	case op.isSend():
		return codeBadOffset, s.offset != l.Receiver.Offset()
	case s.offset != 0:
		return codeBadOffset, true
	}
	return codeTooLong, s.payload > 0 || !c.last() // a Read Request is one bare header
}

// sink returns the Receive or Read for the rest of a payload. It is nil if the connection has
// ended, or a Send must wait for a Receive.
func (l *link) sink() *wv.Request {
	s, placed := &l.rx.segment, l.rx.placed
	if s.control.op() == opReadResponse {
		return l.Requester.NextResponse(s.offset+uint64(placed), s.payload-placed, s.control.last())
	}
	return l.Receiver.Next(s.payload - placed)
}

// notePlaced reports that length bytes of the payload are in the sink, and that the message goes on.
func (l *link) notePlaced(sink *wv.Request, length int) {
	if l.rx.placed += length; sink.Op == wv.OpReceive {
		l.Receiver.Placed(sink, length)
	} else {
		l.Requester.Placed(sink, length)
	}
}

// deliver acts on a checked segment, given the part of its payload that is not
// placed yet. It reports whether the segment is done with.
func (l *link) deliver(rest []byte) bool {
	r, s := &l.rx, &l.rx.segment
	switch op := s.control.op(); {
	case op >= opTerminate:
		if !l.deliverControl(op, rest) {
			return false
		}
	case op == opWrite:
		if !l.placeWrite(rest) {
			return false
		}
	case op == opReadRequest:
		read := soft.Response{Source: s.read.source, SinkKey: s.read.sinkKey, SinkAddress: s.read.sinkAddress, Number: s.number}
		isSignal := !r.heard && l.responder && read.Source.Length == 0 // cards send one in revision 1 too
		if l.Responder.QueueRead(read, isSignal); l.Ending.Begun() {
			return false
		}
		r.reads++
	case op == opReadResponse && l.signal.isUnanswered && s.payload == 0:
		if s.control.last() {
			l.signal.isUnanswered = false
			r.responses++
		}
	default:
		sink := l.sink()
		if sink == nil {
			return false
		}
		if sglist.Scatter(rest, sink.SGList, 0); s.control.last() {
			l.finishMessage(op, sink, len(rest))
		} else {
			l.notePlaced(sink, len(rest))
		}
	}
	if !r.heard {
		r.heard = true
		if l.responder {
			l.handshake.Establish()
		}
	}
	return true
}

func (l *link) placeWrite(payload []byte) bool {
	r, s := &l.rx, &l.rx.segment
	memory, ok := l.Responder.NextWrite(soft.Target{Key: s.key, Address: s.offset, Length: s.payload})
	if !ok {
		return false
	}
	sglist.Copy(memory, payload, 0)
	if s.payload > 0 || !r.isSignal() {
		l.Responder.Written(s.payload, s.control.last())
	}
	// No signal comes between a Write and its immediate data, and an empty one may look like a signal.
	if r.writing += s.payload; s.control.last() {
		r.writing, r.written = 0, r.writing
	}
	return true
}

func (l *link) finishMessage(op opcode, r *wv.Request, length int) {
	if op == opReadResponse {
		l.rx.responses++
		l.Requester.Answered(r)
		return
	}
	if (op == opSendInvalidate || op == opSendSolicitedInvalidate) && !l.Responder.Invalidate(l.rx.segment.key) {
		return
	}
	l.rx.sends++
	l.Receiver.Filled(r, length, op >= opSendSolicited)
}
