package soft

import (
	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/sharedmem"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// A checkedRegion is a region that a pair has found to allow an access. It holds until
// the next Deregister, so the usual check of a token needs no lookup.
type checkedRegion struct {
	key        wv.Key
	start, end uint64
}

func (c *checkedRegion) covers(list []wv.SGE) bool {
	for i := range list {
		if sge := &list[i]; sge.Key != c.key || sge.Address < c.start || sge.Address+uint64(sge.Length) > c.end {
			return false
		}
	}
	return true
}

// forgetRegions drops all that refers to memory which may be deregistered now.
func (q *QueuePair) forgetRegions() {
	q.lastSource, q.lastSink, q.checked = checkedRegion{}, checkedRegion{}, 0
}

// invalidSGE returns the first SGE of r that its token does not cover, or nil.
func (q *QueuePair) invalidSGE(r *wv.Request) *wv.SGE {
	if r.Flags&nd.OpInline != 0 {
		return nil
	}
	need, checked := localRead, &q.lastSource
	if r.Op == wv.OpReceive || r.Op.Fetches() {
		need, checked = localWrite, &q.lastSink
	}
	for i := range r.SGList {
		sge, one := &r.SGList[i], r.SGList[i:i+1]
		if sge.Length == 0 || checked.covers(one) {
			continue
		}
		g := q.find(sge.Key)
		if g == nil || g.local&need == 0 {
			return sge
		}
		start := cpu.Address(g.buffer)
		*checked = checkedRegion{sge.Key, start, start + uint64(len(g.buffer))}
		if !checked.covers(one) {
			return sge
		}
	}
	return nil
}

// explainSGE says what is wrong with an invalid SGE of r.
func (q *QueuePair) explainSGE(r *wv.Request, sge *wv.SGE) error {
	op, g := r.Op, q.find(sge.Key)
	if g == nil || g.local == 0 {
		return fault.New(nd.AccessViolation,
			"a %v has the token %#x, which names no registered region of this adapter", op, nd.LocalToken(sge.Key))
	}
	if _, inside := cpu.Within(g.buffer, sge.Address, int(sge.Length)); inside {
		return fault.New(nd.AccessViolation, "a %v points into a region that was registered without MRAllowLocalWrite", op)
	}
	return fault.New(nd.AccessViolation, "a %v has %d bytes at %#x, which are not within its region's %d bytes at %#x",
		op, sge.Length, sge.Address, len(g.buffer), cpu.Address(g.buffer))
}

// A Target is the memory that a peer's Read, Write or atomic names.
type Target struct {
	Address uint64
	Length  int
	Key     wv.Key
}

// remoteGrant returns the grant of a key that this pair's peer may use.
func (q *QueuePair) remoteGrant(key wv.Key) (*grant, Refusal) {
	switch g := q.find(key); {
	case g == nil:
		return nil, BadToken
	case g.local == 0 && g.pair.Load() != q:
		return nil, WrongPair
	default:
		return g, Accepted
	}
}

// resolve checks a peer's access, and returns memory that may be touched until the pass ends.
func (q *QueuePair) resolve(t Target, need Rights) ([]byte, Refusal) {
	if t.Length == 0 {
		return nil, Accepted // the standards have the key of an empty access ignored
	}
	g, refusal := q.remoteGrant(t.Key)
	switch {
	case g == nil:
		return nil, refusal
	case g.remote&need == 0:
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

func (q *QueuePair) refuseAccess(refusal Refusal, op wv.Opcode, t Target) {
	q.Refuse(refusal, "the peer's %v named %d bytes at %#x with the key %#x", op, t.Length, t.Address, t.Key)
}

// A Lease is a key that grants the peer all of a block, which the link may lend it.
type Lease struct {
	Block  *sharedmem.Block
	Rights Rights
	Key    wv.Key
	grant  *grant
}

// Lapsed reports whether the key has stopped working. It needs no lock.
func (l *Lease) Lapsed() bool { return l.grant.key.Load() != uint32(l.Key) }

// LeaseOf returns the lease of key, if it has one. The link may lend the block
// within this pass.
func (q *QueuePair) LeaseOf(key wv.Key) (_ Lease, ok bool) {
	if g, _ := q.remoteGrant(key); g != nil && g.block != nil && g.remote != 0 {
		return Lease{g.block, g.remote, key, g}, true
	}
	return Lease{}, false
}
