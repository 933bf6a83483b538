package iwarp

import (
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

// deliver acts on a checked segment, and reports whether it has consumed it.
func (l *link) deliver(payload []byte) bool {
	r, s := &l.rx, &l.rx.segment
	switch op := s.control.op(); {
	case op >= opTerminate:
		if !l.deliverControl(op, payload) {
			return false
		}
	case op == opWrite:
		if !l.placeWrite(payload) {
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
	case op == opReadResponse:
		if !l.placeResponse(payload) {
			return false
		}
	case !l.placeSend(payload):
		return false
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

func (l *link) placeResponse(payload []byte) bool {
	s := &l.rx.segment
	r := l.Requester.NextResponse(s.offset, len(payload), s.control.last())
	if r == nil {
		return false
	}
	if sglist.Scatter(payload, r.SGList, 0); s.control.last() {
		l.rx.responses++
		l.Requester.Answered(r)
	} else {
		l.Requester.Placed(r, len(payload))
	}
	return true
}

func (l *link) placeSend(payload []byte) bool {
	s, op := &l.rx.segment, l.rx.segment.control.op()
	r := l.Receiver.Next(len(payload))
	if r == nil {
		return false
	}
	sglist.Scatter(payload, r.SGList, 0)
	switch {
	case !s.control.last():
		l.Receiver.Placed(r, len(payload))
	case op != opSendInvalidate && op != opSendSolicitedInvalidate || l.Responder.Invalidate(s.key):
		l.rx.sends++
		l.Receiver.Filled(r, len(payload), op >= opSendSolicited)
	}
	return true
}
