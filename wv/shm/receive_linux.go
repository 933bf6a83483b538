package shm

import (
	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/soft"
)

// A pass takes at most this many slots, so that results and acknowledgements
// flow while the peer goes on sending.
const slotsPerPass = 64

// A run ends with the slot that brings it to this many Sends.
const sendsPerRun = 64

// A receiver reads the peer's ring.
type receiver struct {
	ring      *[slotCount]slot
	shortcut  *shortcut
	bulk      *[bulkSize]byte
	consumed  uint64
	unbundled int    // the Sends of the next slot that have been taken
	fetched   uint64 // through which slots have been asked for

	messages         uint32 // Sends and Writes finished
	reads, responses uint32

	spans [slotsPerPass]soft.Span
}

// next returns the peer's next slot and its header, or nil.
func (r *receiver) next() (*slot, header) {
	s := &r.ring[r.consumed%slotCount]
	if h := s.load(); h.follows(r.consumed) {
		return s, h
	}
	if r.shortcut.follows(r.consumed) {
		s = r.shortcut.slot()
		return s, s.load()
	}
	return nil, 0
}

// fetchAhead asks for the slots that were published with the next, whose header is h.
func (r *receiver) fetchAhead(h header) {
	if last := r.consumed + uint64(h.further()); last > max(r.fetched, r.consumed) {
		slots := r.ring[(r.consumed+1)%slotCount:]
		cpu.WillRead(slots[:min(h.further(), len(slots))])
		r.fetched = last
	}
}

// Receive implements soft.Link.
func (l *link) Receive() (moved bool) {
	l.answer.forget()
	r := &l.rx
	limit := uint64(slotsPerPass)
	if l.hungUp {
		limit = slotCount
	}
	before := r.consumed
	for limit += r.consumed; r.consumed < limit && !l.pair.Ended(); {
		l.pair.ReceivedRun(l.takeWholeSends(min(int(limit-r.consumed), slotsPerPass)))
		s, h := r.next()
		if s == nil {
			l.tx.leastAck = l.tx.acked // the peer has yet to write any slot that we will see
		}
		if s == nil || r.consumed == limit {
			break
		}
		cpu.Sync()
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

// takeWholeSends places those that come next in the ring, from up to limit slots,
// and leaves them to complete. Reading the headers first lets their misses overlap.
func (l *link) takeWholeSends(limit int) (placed int) {
	r := &l.rx
	slots := r.ring[r.consumed%slotCount:]
	slots = slots[:min(limit, len(slots))]
	spans := r.spans[:0]
	for sends := 0; len(spans) < len(slots) && sends < sendsPerRun && r.unbundled == 0; {
		h := slots[len(spans)].load()
		size, count := h.sends()
		if !h.follows(r.consumed+uint64(len(spans))) || count == 0 {
			break
		}
		spans, sends = append(spans, soft.Span{Offset: uint32(len(spans)*lineSize + headerSize), Size: uint16(size), Count: uint16(count)}), sends+count
	}
	if len(spans) == 0 {
		return 0
	}
	cpu.Sync()
	whole, rest, placed := l.pair.PlaceRun(bytesOf(slots), spans)
	if whole > 0 {
		l.tx.noteAck(slots[whole-1].load())
	}
	r.consumed, r.unbundled, r.messages = r.consumed+uint64(whole), rest, r.messages+uint32(placed)
	return placed
}

func (l *link) acknowledge() {
	cpu.Sync()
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
		if place(sink, data, h); h&lastFlag != 0 {
			l.rx.messages++
			l.pair.Received(h&solicitedFlag != 0)
		}
		return true
	case kindBundle:
		return l.takeBundle(s, h)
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

func (l *link) takeBundle(s *slot, h header) bool {
	r := &l.rx
	size, count := h.sends()
	if count <= r.unbundled {
		l.malformed("a bundle claims %d Sends of %d bytes", h.length()>>bundleShift, h.length()&0xff)
		return false
	}
	for ; r.unbundled < count; r.unbundled++ {
		sink := l.pair.PlaceSend(size)
		if sink == nil {
			return false
		}
		sink.CopyFrom(s.body[r.unbundled*size:][:size])
		r.messages++
		l.pair.Received(false)
	}
	r.unbundled = 0
	return true
}

func place(sink *soft.Cursor, data []byte, h header) {
	if len(data) < lineSize {
		sink.CopyFrom(data)
		return
	}
	for len(data) > 0 {
		piece := sink.Take(len(data))
		if h&hugeFlag != 0 && !cpu.Race {
			cpu.Put(piece, data[:len(piece)])
		} else {
			cpu.Get(piece, data[:len(piece)])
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
	place(sink, data[:last], h)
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
	if place(sink, data, h); h&lastFlag != 0 {
		l.rx.responses++
		l.pair.Responded()
	}
	return true
}
