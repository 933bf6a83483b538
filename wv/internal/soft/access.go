package soft

import (
	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/sharedmem"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// A pin is a grant that the current pass holds.
type pin struct {
	grant *grant
	key   wv.Key
}

// hold returns the grant of key, pinned until the pass ends, or nil.
func (q *QueuePair) hold(key wv.Key) *grant {
	const recent = 4 // pinning twice is harmless, and cheaper than a long search
	for i := len(q.pins) - 1; i >= max(len(q.pins)-recent, 0); i-- {
		if q.pins[i].key == key {
			return q.pins[i].grant
		}
	}
	g := q.device.keys.pin(key)
	if g != nil {
		q.pins = append(q.pins, pin{g, key})
	}
	return g
}

func (q *QueuePair) unpin() {
	for _, p := range q.pins {
		p.grant.unpin()
	}
	q.pins = q.pins[:0]
	q.epoch++
}

// holdBuffers checks and pins the SGEs of r.
func (q *QueuePair) holdBuffers(r *wv.Request) error {
	if r.Flags&nd.OpInline != 0 {
		return nil
	}
	need := localRead
	if r.Op == wv.OpReceive || r.Op == wv.OpRead {
		need = localWrite
	}
	for i := range r.SGEs {
		sge := &r.SGEs[i]
		g := q.hold(wv.Key(sge.MemoryRegionToken))
		if g == nil || g.rights&need == 0 {
			return badBuffer(r, sge, g)
		}
		if _, inside := cpu.Within(g.buffer, cpu.Address(sge.Buffer), len(sge.Buffer)); !inside {
			return badBuffer(r, sge, g)
		}
	}
	return nil
}

func badBuffer(r *wv.Request, sge *nd.SGE, g *grant) error {
	op, address := nd.RequestType(r.Op), cpu.Address(sge.Buffer)
	if g == nil || g.rights&localRead == 0 {
		return fault.New(nd.AccessViolation,
			"a %v has the token %#x, which names no registered region of this adapter", op, sge.MemoryRegionToken)
	}
	if _, inside := cpu.Within(g.buffer, address, len(sge.Buffer)); inside {
		return fault.New(nd.AccessViolation, "a %v points into a region that was registered without MRAllowLocalWrite", op)
	}
	return fault.New(nd.AccessViolation, "a %v has %d bytes at %#x, which are not within its region's %d bytes at %#x",
		op, len(sge.Buffer), address, len(g.buffer), cpu.Address(g.buffer))
}

// A Target is the memory that a peer's Read or Write names.
type Target struct {
	Address uint64
	Length  int
	Key     wv.Key
}

// resolve checks a peer's access, and returns the memory, pinned.
func (q *QueuePair) resolve(t Target, need Rights) ([]byte, Refusal) {
	if t.Length == 0 {
		return nil, Accepted // the standards have the key of an empty access ignored
	}
	g := q.hold(t.Key)
	switch {
	case g == nil:
		return nil, BadToken
	case g.pair != nil && g.pair != q:
		return nil, WrongPair
	case g.rights&need == 0:
		return nil, NoRights
	case t.Address+uint64(t.Length) < t.Address:
		return nil, AddressWraps
	}
	memory, inside := cpu.Within(g.buffer, t.Address, t.Length)
	if !inside {
		return nil, OutOfBounds
	}
	return memory, Accepted
}

// Lendable returns the block that key grants the peer in full, or nil. Within
// this pass, the link may lend it under that key.
func (q *QueuePair) Lendable(key wv.Key) (*sharedmem.Block, Rights) {
	if g := q.hold(key); g != nil && (g.pair == nil || g.pair == q) {
		return g.block, g.rights & (RemoteRead | RemoteWrite)
	}
	return nil, 0
}

// A Cursor walks the memory of one message.
type Cursor struct {
	Done int // bytes passed so far

	rest  []byte   // of the current piece
	later []nd.SGE // the pieces after it
	epoch uint64   // the pass in which the memory was last pinned
}

func (c *Cursor) start(sges []nd.SGE, epoch uint64) {
	c.Done, c.rest, c.later, c.epoch = 0, nil, sges, epoch
}

// Take passes and returns the next bytes: at least one, and at most limit. The
// message must have some left.
func (c *Cursor) Take(limit int) []byte {
	if len(c.rest) == 0 {
		c.rest, c.later = c.later[0].Buffer, c.later[1:]
	}
	n := min(limit, len(c.rest))
	piece := c.rest[:n]
	c.rest, c.Done = c.rest[n:], c.Done+n
	return piece
}

// Skip passes n bytes.
func (c *Cursor) Skip(n int) {
	for n > 0 {
		n -= len(c.Take(n))
	}
}

// CopyTo fills dst with the next bytes.
func (c *Cursor) CopyTo(dst []byte) {
	for len(dst) > 0 {
		dst = dst[copy(dst, c.Take(len(dst))):]
	}
}

// CopyFrom overwrites the next bytes with src.
func (c *Cursor) CopyFrom(src []byte) {
	for len(src) > 0 {
		src = src[copy(c.Take(len(src)), src):]
	}
}

// FinishFrom is CopyFrom for the end of a Write, whose last byte must land last.
func (c *Cursor) FinishFrom(src []byte) {
	if len(src) > 0 {
		cpu.CopyLastByteLast(c.Take(len(src)), src) // a Write's memory is one piece
	}
}
