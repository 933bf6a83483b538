package shm

import (
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/soft"
)

const (
	// Up to this size a message travels in slots alone. Their misses overlap,
	// whereas the bulk's can begin only once the slot has arrived.
	maxSlotMessage = 4 * (lineSize - 8)
	// chunkSize is how much one core copies before the other can start on it.
	chunkSize = 32 << 10
	// A longer message lands past the cache, as it does from a card. It would push
	// its own start out, and each of its lines would be fetched first.
	cachedSize = 256 << 10
	// transmitBudget bounds a pass.
	transmitBudget = 2 << 20

	// A bulk that has been idle this long gives its pages back, if it has more
	// than keptBulk bytes of them.
	bulkIdleTime = 250 * time.Millisecond
	keptBulk     = 16 << 10
)

// A transmitter writes our ring. A Send or Write completes when the peer has
// consumed its last slot, so its result is as true as on InfiniBand.
type transmitter struct {
	ring *[slotCount]slot
	bulk *[bulkSize]byte

	// Counts of slots, each at most the one before.
	produced, announced, acked, reclaimed uint64
	batch                                 [maxBatch]slot // the slots that are not announced

	leastAck            uint64 // that a slot still to be taken can carry
	published           uint64 // the last value of the peer's consumed
	awaited             uint64 // through the last slot whose acknowledgement is urgent
	heard               uint64 // the slots that we had consumed when we last sent any
	cut                 uint64 // the last slot that took the shortcut
	fence               atomic.Uint32
	messages, completed uint32 // Sends and Writes
	blocked             bool   // the next message waits for the peer

	bulkHead, bulkTail uint32 // they run on, and wrap at bulkSize
	bulkDirty          int    // how far it has been written since the last trim
	bulkUsed           bool   // since the idle timer last looked
	idle               soft.Timer
	onIdle             func()

	marks [slotCount]mark
}

// A mark is how far the acknowledgement of a slot frees the bulk and the messages.
type mark struct {
	bulkHead uint32
	messages uint32
}

func (t *transmitter) unacked() int { return int(t.messages - t.completed) }

// Transmit implements soft.Link.
func (l *link) Transmit() (moved bool) {
	t := &l.tx
	if l.peer.farewell.Load() != 0 {
		if l.handshake.Established() { // otherwise its last packets matter
			l.hungUp = true
			l.pair.Again()
		}
		return false
	}
	before := t.produced
	t.blocked = false
	for budget := transmitBudget; !t.blocked; {
		if l.putInline(); !l.pair.HasMessages() {
			break
		}
		m := l.pair.Outgoing()
		if m == nil {
			break
		}
		n, direct := 0, false
		if len(l.borrowed) > 0 || l.direct {
			n, direct = l.copyDirectly(m)
		}
		if !direct {
			n = l.putFragment(m)
		}
		moved = moved || !t.blocked
		if n > maxSlotMessage || t.produced-t.announced == maxBatch {
			l.announce()
		}
		if budget -= n + lineSize; budget <= 0 {
			l.pair.Again()
			break
		}
	}
	l.announce()
	if l.pair.HasWaiting() && t.unacked() > 0 { // a Bind, say, which comes after them
		t.awaited = t.produced
	}
	if t.produced == before {
		return l.completeAcked() || moved
	}
	if l.afterSending(); t.blocked && t.acked == t.produced { // no further acknowledgement will come
		l.pair.Again()
	}
	return true
}

// afterSending sees to the acknowledgements, now that the peer has its slots.
func (l *link) afterSending() {
	t := &l.tx
	if l.completeAcked(); t.isFilling(l.pair.Depth()) {
		l.reclaim()
	}
	if l.awaitedAck.Load() != 0 && t.unacked() == 1 && l.rx.consumed != t.heard {
		l.ackLookIn.Store(pollsPerAckLookIfReplying)
	}
	t.heard = l.rx.consumed
}

// announce copies the new slots to the ring. The peer spins on the first, so that
// goes last, and publishes them all.
func (l *link) announce() {
	t := &l.tx
	count := t.produced - t.announced
	if count == 0 {
		return
	}
	for done := uint64(1); done < count; {
		room := t.ring[(t.announced+done)%slotCount:]
		n := min(uint64(len(room)), count-done)
		cpu.Put(bytesOf(room[:n]), bytesOf(t.batch[done:][:n]))
		done += n
	}
	first, h := &t.ring[t.announced%slotCount], header(t.batch[0].header)|header(count-1)<<batchShift
	first.body = t.batch[0].body
	cpu.Sync()
	cpu.Publish(&first.header, uint64(h))
	t.announced = t.produced
	l.tellOfSlots()
}

func (l *link) tellOfSlots() {
	l.tx.fence.Add(1) // between publishing and the look at whether the peer sleeps
	l.tell(newSlots)
}

// putInline writes slots for the small inline Sends that are next in line.
func (l *link) putInline() {
	for t := &l.tx; t.produced-t.reclaimed < slotCount; {
		first := l.pair.NextInline()
		if first == nil || !soft.IsInlineSend(first) || first.Length > len(slot{}.body) {
			return
		}
		s := &t.batch[t.produced-t.announced]
		last, count := bundle(s, first)
		h := sendHeader(first.Flags) | header(first.Length)<<lengthShift
		if count > 1 {
			h |= header(kindBundle)<<kindShift | header(count)<<(lengthShift+bundleShift)
		}
		t.messages += uint32(count - 1)
		if s.header = uint64(l.number(h|lastFlag, true)); last.Flags&nd.OpSilentSuccess == 0 {
			t.awaited = t.produced
		}
		if l.pair.EmittedRun(last, count, count*first.Length); t.produced-t.announced == maxBatch {
			l.announce()
		}
	}
}

// bundle copies a Send to the slot, and those after it that may share it. A slot
// is acknowledged as a whole, so only its last Send may have a result to wait for.
func bundle(s *slot, r *wv.Request) (last *wv.Request, count int) {
	const (
		relevant = nd.OpInline | nd.OpReadFence | nd.OpSendAndSolicitEvent
		leading  = nd.OpInline | nd.OpSilentSuccess
	)
	size := r.Length
	if size == 0 {
		return r, 1
	}
	for at := 0; ; r = r.Next {
		cpu.CopySmall(s.body[at:], r.SGEs[0].Buffer)
		count, at = count+1, at+size
		if next := r.Next; at+size > len(s.body) || r.Flags&(relevant|leading) != leading ||
			next == nil || next.Op != wv.OpSend || next.Length != size || next.Flags&relevant != nd.OpInline {
			return r, count
		}
	}
}

func sendHeader(flags nd.OpFlags) header {
	if flags&nd.OpSendAndSolicitEvent != 0 {
		return header(kindSend)<<kindShift | solicitedFlag
	}
	return header(kindSend) << kindShift
}

// number counts the next slot, which may complete a request, and returns its header.
func (l *link) number(h header, completes bool) header {
	t := &l.tx
	if completes {
		t.messages++
	}
	t.marks[t.produced%slotCount] = mark{t.bulkHead, t.messages}
	t.produced++
	return h | header(uint16(l.rx.consumed))<<ackShift | header(uint16(t.produced))
}

// putFragment writes the message's next slot and returns how many bytes it
// carries, unless it blocks the transmitter.
func (l *link) putFragment(m *soft.Message) int {
	t := &l.tx
	if t.produced-t.reclaimed == slotCount && !l.reclaim() {
		t.blocked = true
		return 0
	}
	s, r := &t.batch[t.produced-t.announced], m.Request
	h, body, left := header(kindResponse)<<kindShift, s.body[:], m.Length-m.Done
	switch {
	case r == nil:
	case r.Op == wv.OpSend:
		h = sendHeader(r.Flags)
	default:
		if h = header(kindWrite) << kindShift; r.Op == wv.OpRead {
			h = header(kindRead) << kindShift
		}
		le.PutUint64(body, r.RemoteAddress+uint64(m.Done))
		le.PutUint32(body[8:], uint32(r.RemoteKey))
		le.PutUint32(body[12:], uint32(r.Length-m.Done))
		body = body[targetSize:]
	}
	data := body[:min(left, len(body))]
	if m.Length > maxSlotMessage && left > len(body) {
		chunk := chunkSize
		if h |= bulkFlag; m.Length > cachedSize {
			h, chunk = h|hugeFlag, 2*chunkSize
		}
		var offset uint32
		if data, offset = l.takeBulk(min(left, chunk)); data == nil {
			t.blocked = true
			return 0
		}
		for room := data; len(room) > 0; {
			piece := m.Take(len(room))
			cpu.Put(room[:len(piece)], piece)
			room = room[len(piece):]
		}
		le.PutUint32(body, offset)
	} else {
		m.CopyTo(data)
	}
	last := len(data) == left
	if last {
		h |= lastFlag
	}
	s.header = uint64(l.number(h|header(len(data))<<lengthShift, last && r != nil && r.Op != wv.OpRead))
	if last && r != nil && t.unacked() > 0 && (r.Flags&nd.OpSilentSuccess == 0 || r.Op == wv.OpRead) {
		t.awaited = t.produced
	}
	if last {
		l.pair.Emitted()
	}
	return len(data)
}

// takeBulk returns room for up to size bytes, or nil.
func (l *link) takeBulk(size int) (room []byte, offset uint32) {
	t := &l.tx
	if t.acked == t.produced { // start over, so that light traffic touches few pages
		l.completeAcked()
		t.bulkHead, t.bulkTail = 0, 0
	}
	offset = t.bulkHead % bulkSize
	size = min(size, bulkSize-int(offset))
	rounded := uint32(size+lineSize-1) &^ (lineSize - 1)
	for t.bulkHead+rounded-t.bulkTail > bulkSize {
		if !l.reclaim() {
			return nil, 0
		}
	}
	t.bulkHead, t.bulkUsed = t.bulkHead+rounded, true
	if t.bulkDirty = max(t.bulkDirty, int(offset)+size); t.bulkDirty > keptBulk && !t.idle.Running() {
		t.idle.Start(l.pair, bulkIdleTime, t.onIdle)
	}
	return t.bulk[offset:][:size], offset
}

func (l *link) trimBulk() {
	t := &l.tx
	if l.reclaim(); t.bulkUsed || t.bulkHead != t.bulkTail {
		t.bulkUsed = false
		t.idle.Start(l.pair, bulkIdleTime, t.onIdle)
		return
	}
	t.bulkDirty = 0
	_ = unix.Madvise(t.bulk[:], unix.MADV_REMOVE) // at worst the pages stay
}
