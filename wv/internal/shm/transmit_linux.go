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
	l.budget = transmitBudget
	for {
		if r := l.WaitingRequest(); r.Op == wv.OpSend {
			if !l.putSend(r) {
				break
			}
		} else if !l.IsCleared(r, r.Op) {
			if !l.transmitNext() {
				break
			}
		} else if !l.copyOrPut(r) {
			break
		}
		if !l.Requester.HasWaiting() {
			break
		}
		if l.budget <= 0 {
			l.pair.Again()
			break
		}
	}
	if l.hasNewRequests {
		if l.hasNewRequests, l.hasSent = false, true; l.pair.IsStream() {
			l.Requester.Acknowledged(l.writers[requests].produced)
		}
		if l.peerSleepsFor(newRequests | newAcks) {
			l.wakePeer()
		}
	}
}

// transmitNext moves the next part of any request, and reports whether it could. It is for one that
// is not known to be free to go.
func (l *link) transmitNext() bool {
	r := l.Requester.Next()
	if r == nil { // a Bind, say, which waits for the requests before it
		l.writers[requests].awaitAll()
		return false
	}
	if r.Op == wv.OpSend {
		return l.putRequest(r)
	}
	return l.copyOrPut(r)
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

// putSend is putRequest for a Send, without the steps that only a fragment or a new plan needs.
func (l *link) putSend(r *wv.Request) bool {
	if l.takesTurns {
		l.beginReply()
	}
	if !l.IsCleared(r, wv.OpSend) {
		return l.transmitNext()
	}
	w := &l.writers[requests]
	start, size := layOut(sendOffset, r.Length)
	next := w.produced + size
	if next > w.planned {
		return l.putRequest(r)
	}
	rec := w.claim(next)
	sglist.Gather(rec.bytes(start, r.Length), r.SGList, sglist.CachedElsewhere)
	h := lastFlag | header(r.Length) | solicitation(r)
	if !w.hasUnacked() {
		h |= loneFlag
	}
	rec.publish(h, w.produced, &l.readers[requests])
	w.produced, l.hasNewRequests = next, true
	if r.Flags&nd.OpSilentSuccess == 0 {
		w.awaitAll()
	}
	if l.Requester.Started(r, next); w.needsLines(h) {
		w.writeAhead(uint64(h.length()))
	}
	return true
}

func solicitation(r *wv.Request) header {
	return header(r.Flags&nd.OpSendAndSolicitEvent) * (solicitedFlag / header(nd.OpSendAndSolicitEvent))
}

// putRequest sends the next fragment of r, and reports whether it could.
func (l *link) putRequest(r *wv.Request) bool {
	if l.takesTurns {
		l.beginReply()
	}
	w := &l.writers[requests]
	h, length, start := formatOf(r)
	start, size := layOut(start, length)
	next := w.produced + size
	if next > w.planned {
		if h, length, next = l.plan(w, h, targetAddress(r), l.sentOfRequest(), length, size); next == 0 {
			return false
		}
	}
	h |= header(length) | solicitation(r)
	rec := w.claim(next)
	if r.Op != wv.OpSend {
		rec.putParameters(r, l.sentOfRequest())
	}
	l.stores.fill(rec.bytes(start, length), r.SGList, r.Length, 0)
	if l.sentOfRequest() == 0 {
		l.isLone = !w.hasUnacked()
	}
	if l.isLone && h.isLast() {
		h |= loneFlag
	}
	rec.publish(h, w.produced, &l.readers[requests])
	if w.produced, l.hasNewRequests = next, true; h&restartFlag != 0 {
		w.publishRestart(&l.readers[requests])
	}
	switch {
	case !h.isLast():
		l.noteFragment(r, h.length())
	case r.Op.Fetches():
		if !l.hasFetched.Load() {
			l.hasFetched.Store(true)
		}
		l.Requester.StartedRead(r)
	default:
		if r.Flags&nd.OpSilentSuccess == 0 {
			w.awaitAll()
		}
		l.Requester.Started(r, next)
	}
	if w.needsLines(h) {
		w.writeAhead(uint64(h.length()))
	}
	return true
}

// formatOf returns the header, the length and the data's offset for a record with all of r.
func formatOf(r *wv.Request) (_ header, length int, dataOffset uint64) {
	k := kinds[r.Op%wv.Opcodes]
	if !r.Op.Fetches() {
		length = r.Length
	}
	return lastFlag | header(k)<<kindShift, length, k.dataOffset()
}

func (l *link) noteFragment(r *wv.Request, length int) {
	l.partial.request, l.partial.sent = l.Requester.Number(), l.sentOfRequest()+length
	l.Requester.Sent(r, length)
	l.writers[requests].planned = 0   // so that the rest does not pass for a whole message
	l.announce(newRequests | newAcks) // the peer can start on this fragment
}

// sentOfRequest returns how much of the next request is in the ring already.
func (l *link) sentOfRequest() int {
	if l.partial.request != l.Requester.Number() {
		return 0
	}
	return l.partial.sent
}

func targetAddress(r *wv.Request) uint64 {
	if r.Op == wv.OpSend {
		return 0
	}
	return r.RemoteAddress
}

func (l *link) transmitResponses() {
	w, p := &l.writers[responses], &l.Responder
	for p.HasResponses() && !l.Ending.Begun() {
		rest, ok := p.NextResponse()
		if !ok {
			return
		}
		start, size := layOut(kindResponse.dataOffset(), len(rest))
		h, length, next := l.plan(w, lastFlag|header(kindResponse)<<kindShift, cpu.Address(rest), p.Offset, len(rest), size)
		if next == 0 {
			return
		}
		rec := w.claim(next)
		l.stores.fill(rec.bytes(start, length), []wv.SGE{{Address: cpu.Address(rest), Length: uint32(length)}}, len(rest), sglist.SharedSource)
		rec.publish(h|header(length), w.produced, &l.readers[requests])
		if w.produced = next; h&restartFlag != 0 {
			w.publishRestart(&l.readers[requests])
		}
		if p.Offset += length; h.isLast() {
			p.Responded()
			w.awaited.Store(0) // the next response asks again if it lacks room
		}
		l.announce(newResponses | newAcks)
	}
}

// publish hands the peer a record that is filled, and with it the position of a reader.
func (r *record) publish(h header, position uint64, in *reader) {
	consumed := in.position.Load()
	r.ack = uint64(consumed)
	in.told.Store(consumed)
	cpu.Sync()
	cpu.Publish(&r.header, uint64(h)<<32|uint64(tagOf(position)))
}
