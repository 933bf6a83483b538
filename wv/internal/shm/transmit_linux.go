package shm

import (
	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/sglist"
)

// transmitBudget bounds the bytes of a pass.
const transmitBudget = 2 << 20

// Transmit implements soft.Link.
func (l *link) Transmit(bool) {
	w := &l.writers[requests]
	if l.takesTurns && off&xWillWrite == 0 { // the reader is spinning on these
		cpu.WillWrite(&w.ring[w.produced%ringSize], likelySize(w.lastSize))
	}
	l.budget = transmitBudget
	if l.peer.farewell.Load() != 0 {
		l.noticeFarewell()
		return
	}
	before := w.produced
	for more := true; more && l.Requester.HasWaiting(); {
		switch r := l.Requester.Next(); {
		case r == nil: // a Bind, say, which waits for the requests before it
			w.awaitAll()
			more = false
		case r.Op != wv.OpSend && len(l.borrowed) > 0:
			more = l.copyOrPut(r)
		default:
			more = l.putRequest(r)
		}
	}
	if w.produced != before {
		l.hasSent = true
		l.announce(newRequests)
	}
	if l.Responder.HasResponses() {
		l.transmitResponses()
	}
}

// spend counts bytes that the pass is about to move, and reports whether it may.
// Otherwise it makes sure of another pass.
func (l *link) spend(bytes int) bool {
	if l.budget <= 0 {
		l.pair.Again()
		return false
	}
	l.budget -= bytes
	return true
}

// putRequest sends the next fragment of r, and reports whether it could.
func (l *link) putRequest(r *wv.Request) bool {
	w, s, k := &l.writers[requests], l.Requester, kinds[r.Op%wv.Opcodes]
	h, length := lastFlag|header(k)<<kindShift, r.Length-s.Offset
	if r.Flags&nd.OpSendAndSolicitEvent != 0 {
		h |= solicitedFlag
	}
	if r.Op.Fetches() {
		length = 0
	}
	start, size := layOut(k, length)
	next := w.produced + size
	if next > w.planned {
		if h, length, next = l.plan(w, h, message{r.RemoteAddress, r.Length, s.Offset}, length, size); next == 0 {
			return false
		}
	}
	rec := w.ring.at(w.produced)
	if k != kindSend {
		rec.putParameters(r, s.Offset)
	}
	if r.Length < minTimedMessage || off&xStores != 0 {
		sglist.Gather(rec.bytes(start, length), r.SGList, s.Offset, 0)
	} else {
		l.stores.fill(rec.bytes(start, length), r.SGList, s.Offset, 0)
	}
	lone := !w.hasUnacked()
	l.publish(w, rec, h|header(length)<<lengthShift, next)
	if !h.isLast() {
		s.Offset += length
		l.announce(newRequests) // the peer can start on this fragment
		return true
	}
	if r.Flags&nd.OpSilentSuccess == 0 && !r.Op.Fetches() {
		w.awaitAll()
	}
	if lone && l.takesTurns && l.isPolled && off&xReplyWait == 0 && !l.pair.HasPolledNeighbour() {
		l.replyDue.Store(1)
	}
	s.Started(r, next)
	return true
}

func (l *link) transmitResponses() {
	w, p := &l.writers[responses], l.Responder
	for p.HasResponses() && !l.Ending.Begun() {
		rest, ok := p.NextResponse()
		if !ok {
			return
		}
		source := &p.Oldest().Source
		start, size := layOut(kindResponse, len(rest))
		h, length, next := l.plan(w, lastFlag|header(kindResponse)<<kindShift, message{source.Address, source.Length, p.Offset}, len(rest), size)
		if next == 0 {
			return
		}
		rec := w.ring.at(w.produced)
		if len(rest) < minTimedMessage || off&xStores != 0 {
			sglist.Copy(rec.bytes(start, length), rest[:length], sglist.SharedSource)
		} else {
			l.stores.fill(rec.bytes(start, length), []wv.SGE{{Address: cpu.Address(rest), Length: uint32(length)}}, 0, sglist.SharedSource)
		}
		l.publish(w, rec, h|header(length)<<lengthShift, next)
		if p.Offset += length; h.isLast() {
			p.Responded()
		}
		l.announce(newResponses)
	}
}

// publish hands the peer the record at w's position, which is filled but for its header.
func (l *link) publish(w *writer, rec *record, h header, next uint64) {
	if !w.hasUnacked() && h.isLast() && off&xLone == 0 {
		h |= loneFlag
	}
	if stale := w.ring.at(next); stale.load().isAt(next) {
		stale.header = 0
	}
	in := &l.readers[requests]
	rec.ack = uint64(in.position.Load())
	in.told.Store(in.position.Load())
	cpu.Sync()
	cpu.Publish(&rec.header, uint64(h|tagOf(w.produced)))
	w.produced, w.lastSize = next, uint64(h.length())+lineSize
	if h.length() <= 32 {
		w.lastSize = lineSize
	}
	if w.prefetched < w.produced+w.lastSize+lineSize && off&xWriteAhead == 0 {
		w.prefetch()
	}
}
