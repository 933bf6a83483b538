package shm

import (
	"github.com/netdirect-go/netdirect/internal/crosscore"
	"github.com/netdirect-go/netdirect/internal/order"
	"github.com/netdirect-go/netdirect/internal/soft"
	"github.com/netdirect-go/netdirect/wv"
)

// A pass takes at most this many slots, so that results and acknowledgements
// flow while the peer goes on sending.
const slotsPerPass = 64

// Beyond this size a message lands past the cache, as it does from a card. It would
// only push its own start out, and each of its lines would be fetched first.
const cachedSize = 256 << 10

// A receiver reads the peer's ring.
type receiver struct {
	ring     *[slotCount]slot
	bulk     *[bulkSize]byte
	consumed uint64
	// The last slot that is known to be written, and the last that was asked for.
	known, fetched uint64

	messages         uint32 // Sends and Writes finished
	reads, responses uint32
}

// next returns the peer's next slot and its header, or nil.
func (r *receiver) next() (*slot, header) {
	s := &r.ring[r.consumed%slotCount]
	if h := s.load(); h.follows(r.consumed) {
		return s, h
	}
	return nil, 0
}

// fetchAhead keeps several lines of a batch on their way. All at once would be
// more than the processor keeps track of.
func (r *receiver) fetchAhead(h header) {
	const lines = 12
	r.known, r.fetched = max(r.known, r.consumed+uint64(h.further())), max(r.fetched, r.consumed)
	for limit := min(r.known, r.consumed+lines); r.fetched < limit; {
		r.fetched++
		crosscore.WillRead(&r.ring[r.fetched%slotCount])
	}
}

// Receive implements soft.Link.
func (l *link) Receive() (moved bool) {
	r := &l.rx
	limit := uint64(slotsPerPass)
	if l.hungUp {
		limit = slotCount
	}
	before := r.consumed
	for limit += r.consumed; r.consumed < limit && !l.pair.Ended(); {
		l.takeSmallSends(limit)
		s, h := r.next()
		if s == nil {
			l.tx.leastAck = l.tx.acked // the peer has yet to write any slot that we will see
		}
		if s == nil || r.consumed == limit {
			break
		}
		order.Sync()
		r.fetchAhead(h)
		if l.tx.noteAck(h); !l.take(s, h) {
			break
		}
		if r.consumed++; h&bulkFlag != 0 { // the peer can refill that room while we copy the next
			l.acknowledge()
		}
	}
	if moved = r.consumed != before; moved {
		l.acknowledge()
	}
	if moved && l.passive {
		l.handshake.Establish()
	}
	moved = l.takeAcks(moved) || moved
	if l.hungUp {
		l.peerEnded()
	}
	return moved
}

// takeSmallSends takes the plain Sends of one slot each that come next, up to the
// slot limit.
func (l *link) takeSmallSends(limit uint64) {
	r := &l.rx
	before := r.consumed
	for ; r.consumed < limit; r.consumed++ {
		s, h := r.next()
		if s == nil || !h.isWholeSend() || h&solicitedFlag != 0 {
			break
		}
		order.Sync()
		if h.further() > 0 || r.fetched < r.known {
			r.fetchAhead(h)
		}
		if l.pair.PlaceWhole(s.body[:h.length()]) == nil {
			break
		}
		l.tx.noteAck(h)
	}
	r.messages += uint32(r.consumed - before)
	l.pair.ReceivedRun(int(r.consumed - before))
}

func (l *link) acknowledge() {
	order.Sync()
	l.mine.consumed.Store(l.rx.consumed)
	l.tell(newAcks)
}

// take acts on one fragment, and reports whether it is done with.
func (l *link) take(s *slot, h header) bool {
	switch h.kind() {
	case kindSend:
		data, ok := l.dataOf(s.body[:], h)
		if !ok {
			return false
		}
		sink := l.pair.PlaceSend(len(data))
		if sink == nil {
			return false
		}
		if place(sink, data); h&lastFlag != 0 {
			l.rx.messages++
			l.pair.Received(h&solicitedFlag != 0)
		}
		return true
	case kindWrite:
		return l.takeWrite(s, h)
	case kindRead:
		source := targetOf(s)
		l.lend(source.Key)
		l.rx.reads++
		return l.pair.QueueRead(soft.Response{Source: source, Number: l.rx.reads}, false)
	case kindResponse:
		return l.takeResponse(s, h)
	}
	l.malformed("a slot has the unknown kind %d", h.kind())
	return false
}

func place(sink *soft.Cursor, data []byte) {
	if len(data) < lineSize {
		sink.CopyFrom(data)
		return
	}
	for len(data) > 0 {
		piece := sink.Take(len(data))
		if sink.Done > cachedSize && !order.Race {
			crosscore.Put(piece, data[:len(piece)])
		} else {
			crosscore.Get(piece, data[:len(piece)])
		}
		data = data[len(piece):]
	}
}

func targetOf(s *slot) soft.Target {
	return soft.Target{Address: le.Uint64(s.body[:]), Key: wv.Key(le.Uint32(s.body[8:])), Length: int(le.Uint32(s.body[12:]))}
}

// dataOf returns a fragment's data, given the part of its slot after any target.
func (l *link) dataOf(body []byte, h header) ([]byte, bool) {
	if h&bulkFlag != 0 {
		body = l.rx.bulk[min(le.Uint32(body), bulkSize):]
	}
	if h.length() > len(body) {
		l.malformed("a slot claims %d bytes, and has room for %d", h.length(), len(body))
		return nil, false
	}
	return body[:h.length()], true
}

// takeWrite checks all that is left of the Write, so one that is refused changes nothing.
func (l *link) takeWrite(s *slot, h header) bool {
	target := targetOf(s)
	data, ok := l.dataOf(s.body[targetSize:], h)
	if !ok {
		return false
	}
	if len(data) > target.Length {
		l.malformed("a fragment of %d bytes belongs to a Write with %d left", len(data), target.Length)
		return false
	}
	sink := l.pair.PlaceWrite(target)
	if sink == nil {
		return false
	}
	last := max(len(data)-1, 0)
	place(sink, data[:last])
	sink.FinishFrom(data[last:])
	if l.pair.Written(len(data), h&lastFlag != 0); h&lastFlag != 0 {
		l.rx.messages++
		l.lend(target.Key)
	}
	return true
}

func (l *link) takeResponse(s *slot, h header) bool {
	data, ok := l.dataOf(s.body[:], h)
	if !ok {
		return false
	}
	sink := l.pair.PlaceResponse(uint64(l.pair.ResponseOffset()), len(data), h&lastFlag != 0)
	if sink == nil {
		return false
	}
	if place(sink, data); h&lastFlag != 0 {
		l.rx.responses++
		l.pair.Responded()
	}
	return true
}
