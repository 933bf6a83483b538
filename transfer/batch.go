package transfer

import (
	"slices"
	"time"

	"github.com/netdirect-go/netdirect/internal/base/addrspace"
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/spin"
	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/nd"
)

const (
	maxBatchPieces = 64
	// stagingSize is a data connection's memory: two rings, and a line for the Reads that confirm Writes.
	smallRingSize, bulkRingSize = 128 << 10, 512 << 10
	stagingSize                 = smallRingSize + bulkRingSize + 64

	// A strike is a connection that fails on a call's batch. After strikesToStage in a row the call is
	// staged, so that the copy finds a buffer that is unmapped. After strikesToFail it fails.
	strikesToStage, strikesToFail = 2, 10
)

// Small calls have a lane of their own on each link, so that they never wait for room behind bulk.
type laneKind uint8

const (
	smallLane laneKind = iota
	bulkLane
	laneCount
)

// A lane counts what its batches have in flight.
type lane struct {
	bytes, slots int
	maxSlots     int    // its share of the initiator queue
	ring         []byte // for staged data
	head, staged int    // the ring's first free byte, and how many before it are in use
}

// room returns the ring's contiguous free bytes.
func (n *lane) room() []byte { return n.ring[n.head:min(len(n.ring), n.head+len(n.ring)-n.staged)] }

// A batch is a chain of requests for one span of a call, of which only the last has a result.
type batch struct {
	call *call // nil if the call has returned without it; see disownStaged
	span
	isWrite bool
	lane    laneKind
	slots   int
	staged  []byte // nil if the requests use the call's own buffers

	postedAt    time.Duration // of a bulk batch
	delivered   int           // pace.delivered at that time
	revocations []uint64      // the peer's frameRevokes to answer when it finishes
}

// batches is the state of a link's data connection.
type batches struct {
	lanes    [laneCount]lane
	inFlight fifo[batch]
	isPolled bool
	results  [32]nd.Result // the poller's
}

func (l *link) initLanes() {
	depth := l.data.dataDepth()
	l.lanes[smallLane] = lane{maxSlots: depth / 4, ring: l.data.memory[:smallRingSize]}
	l.lanes[bulkLane] = lane{maxSlots: depth - depth/4, ring: l.data.memory[smallRingSize:][:bulkRingSize]}
}

// fill posts batches while l has room for them. The calls of a lane take turns.
func (l *link) fill(isPoller bool) {
	for kind := range laneCount {
		for c := l.nextCall(kind); c != nil; c = l.nextCall(kind) {
			// A software provider copies in the post that ends a chain. The poller leaves that to its Wait, which holds no lock.
			if !l.postBatch(c, isPoller && kind == bulkLane) {
				break
			}
		}
	}
	if l.requests.len()+l.replies.len() > 0 {
		l.transmit()
	}
}

// nextCall returns the call that l should serve next in a lane, or nil. It asks for the grants that l lacks.
func (l *link) nextCall(kind laneKind) *call {
	p, n := l.peer, &l.lanes[kind]
	c := p.transfers[kind].first
	if c == nil || l.failure != nil || n.bytes >= l.pace.window || n.maxSlots-n.slots < min(maxBatchPieces, n.maxSlots/2) || p.awaitFences() {
		return nil
	}
	for c != nil {
		next := c.next
		switch g := l.grants[c.remote.id]; {
		case g.isUsable() && kind == bulkLane && l.isTooSlowFor(c):
			return nil
		case g.isUsable():
			return c
		case g == nil:
			l.askForGrant(c.remote.id)
		case g.refusal != nil && c.remote.isRefusedEverywhere():
			c.fail(g.refusal)
		}
		c = next
	}
	return nil
}

// postBatch posts the start of what is left of c. It reports false if that must wait for room in the ring.
func (l *link) postBatch(c *call, isDeferred bool) bool {
	q, n, todo := c.queue, &l.lanes[c.lane], &c.todo[len(c.todo)-1]
	if todo.size == 0 {
		q.remove(c)
		c.finish()
		return true
	}
	var regions []*mr.MemoryRegion
	if c.strikes < strikesToStage && !l.peer.sparesLinks() {
		regions = c.layout.regionsOn(l.data.domain)
	}
	b := batch{call: c, span: *todo, isWrite: c.isWrite, lane: c.lane, slots: 1}
	b.size = min(b.size, l.pace.batchSize())
	isStaged := c.layout.pieces[b.piece].regionAmong(regions) == nil
	if isStaged {
		if b.size = min(b.size, len(n.room()), len(n.ring)/4); b.size == 0 {
			return false
		}
	}
	q.remove(c)
	b.size = todo.take(&c.layout, b.size, min(maxBatchPieces, n.maxSlots/2-1), regions, &b.slots)
	if c.unposted -= b.size; todo.size == 0 {
		c.todo = c.todo[:len(c.todo)-1]
	}
	if c.unposted > 0 {
		q.push(c)
	}
	if isStaged {
		b.staged = n.room()[:b.size]
		if b.isWrite && !b.copyStaged() {
			return true
		}
		n.head, n.staged = (n.head+b.size)%len(n.ring), n.staged+b.size
	}
	if b.lane == bulkLane {
		b.postedAt, b.delivered = spin.Now(), l.pace.delivered
	}
	n.bytes, n.slots = n.bytes+b.size, n.slots+b.slots
	c.inFlight++
	l.inFlight.push(b)
	l.orderWithOtherEnd()
	if err := l.postRequests(&b, regions, isDeferred); err != nil {
		l.fail(err)
	}
	return true
}

// take moves s past at most limit bytes in at most maxPieces pieces, all staged or all not.
// It returns the bytes, and adds the pieces to count.
func (s *span) take(y *layout, limit, maxPieces int, regions []*mr.MemoryRegion, count *int) (size int) {
	isStaged := y.pieces[s.piece].regionAmong(regions) == nil
	for ; size < limit && maxPieces > 0 && isStaged == (y.pieces[s.piece].regionAmong(regions) == nil); maxPieces-- {
		*count++
		rest := len(y.pieces[s.piece].Buffer) - s.offset
		if rest > limit-size {
			s.offset, size = s.offset+limit-size, limit
			break
		}
		s.piece, s.offset, size = s.piece+1, 0, size+rest
	}
	s.size -= size
	return size
}

func (l *link) postRequests(b *batch, regions []*mr.MemoryRegion, isDeferred bool) error {
	const chained = nd.OpSilentSuccess | nd.OpDefer
	g, pair := l.grants[b.call.remote.id], l.data.pair
	var (
		local  [1]nd.SGE // the next request, which is not posted while staged parts may extend it
		offset int64
		staged int
	)
	post := func(flags nd.OpFlags) error {
		if b.isWrite {
			return pair.Write(nil, local[:], g.Address+uint64(offset), g.Token, flags)
		}
		return pair.Read(nil, local[:], g.Address+uint64(offset), g.Token, flags)
	}
	for p, part := range b.call.layout.parts(b.span) {
		held := len(local[0].Buffer)
		if staged += len(part.Buffer); b.staged != nil && held > 0 && part.Offset == offset+int64(held) {
			local[0].Buffer = local[0].Buffer[:held+len(part.Buffer)]
			continue
		}
		if held > 0 {
			if err := post(chained); err != nil {
				return err
			}
		}
		if offset = part.Offset; b.staged != nil {
			local[0] = l.data.region.SGE(b.staged[staged-len(part.Buffer) : staged])
		} else {
			local[0] = regions[p.extent].SGE(part.Buffer)
		}
	}
	var last nd.OpFlags
	if isDeferred {
		last = nd.OpDefer
	}
	if !b.isWrite {
		return post(last)
	}
	if err := post(chained); err != nil {
		return err
	}
	// On iWARP a Write succeeds before it lands, and on RoCE before it has crossed the target's bus.
	end := g.Address + uint64(offset) + uint64(len(local[0].Buffer))
	return pair.Read(nil, []nd.SGE{l.data.region.SGE(l.data.memory[stagingSize-1:])}, end-1, g.Token, last)
}

// copyStaged copies between the call's buffers and the ring. If a buffer cannot be used, it fails the call.
func (b *batch) copyStaged() bool {
	var at Block
	faulted := addrspace.Faults(func() {
		staged := b.staged
		for _, at = range b.call.layout.parts(b.span) {
			if b.isWrite {
				copy(staged, at.Buffer)
			} else {
				copy(at.Buffer, staged)
			}
			staged = staged[len(at.Buffer):]
		}
	})
	if faulted {
		b.call.fail(fault.New(nd.AccessViolation, "the buffer for offset %d is unmapped or protected", at.Offset))
	}
	return !faulted
}

// finishBatch takes the success of the oldest batch, and returns its call.
func (l *link) finishBatch() *call {
	l.orderWithOtherEnd()
	b := l.inFlight.pop()
	n := &l.lanes[b.lane]
	n.bytes, n.slots, l.stalled = n.bytes-b.size, n.slots-b.slots, 0
	if n.staged -= len(b.staged); n.staged == 0 {
		n.head = 0 // The ring's start is probably still in the CPU cache.
	}
	if b.lane == bulkLane {
		l.pace.noteBatch(b.size, b.delivered, spin.Now()-b.postedAt)
	}
	if b.isWrite {
		l.rail.stats.BytesWritten += uint64(b.size)
	} else {
		l.rail.stats.BytesRead += uint64(b.size)
	}
	if c := b.call; c != nil {
		if b.staged != nil && !b.isWrite && c.err == nil {
			b.copyStaged()
		}
		c.inFlight, c.strikes = c.inFlight-1, 0
		c.finishIfIdle()
	}
	for _, request := range b.revocations {
		l.reply(request, nd.Success, nil)
	}
	if isDisownedWrite(b) && !slices.ContainsFunc(l.inFlight.all(), isDisownedWrite) {
		l.peer.engine.confirmFence(l.peerEngine, l.peerLink)
		l.peer.dispatch()
	}
	return b.call
}

// strikeOldest counts the failure of the data connection against the call that may have caused it.
func (l *link) strikeOldest(cause error) {
	if c := l.inFlight.all()[0].call; c != nil {
		if c.strikes++; c.strikes >= strikesToFail {
			c.fail(fault.About("its requests keep ending the connection; the peer may have unmapped the segment", cause))
		}
	}
}

// disownStaged detaches c from its staged batches, which cannot touch its buffers. A detached Write
// holds up all later calls until it lands, so Writes are detached only while the peer spares links.
func (l *link) disownStaged(c *call) {
	for i, b := range l.inFlight.all() {
		if b.call == c && b.staged != nil && (!b.isWrite || l.peer.sparesLinks()) {
			if b.isWrite {
				l.peer.engine.requireFence(l.peerEngine, l.peerLink)
			}
			l.inFlight.all()[i].call = nil
			c.inFlight--
			c.finishIfIdle()
		}
	}
}

func isDisownedWrite(b batch) bool { return b.isWrite && b.call == nil }

// returnBatches gives the spans of a flushed link back to their calls.
func (l *link) returnBatches() {
	for p := l.peer; l.inFlight.len() > 0; {
		b := l.inFlight.pop()
		c := b.call
		if c == nil {
			continue
		}
		if c.queue != nil {
			c.queue.remove(c)
		}
		c.todo, c.unposted = append(c.todo, b.span), c.unposted+b.size
		if p.enqueue(c, &p.transfers[c.lane]); c.err == nil {
			l.rail.stats.Retries++
		}
		c.inFlight--
		c.finishIfIdle()
	}
}
