package soft

import (
	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/mutex"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// An access is one pair's view of the key table. The pair's lock guards it, and memory
// that it has allowed may be touched for as long as that lock is held.
type access struct {
	table *keyTable
	lock  *mutex.Mutex
	// checked has, for each kind of request, the region that last allowed one. It is
	// empty unless the table lists this access among its users.
	checked  [wv.Opcodes]wv.Span
	isListed bool
	nextUser *access
	last     toucher // who is to blame for a fault
}

// A toucher is the kind of work that last had its memory checked.
type toucher uint8

const (
	nextRequest toucher = iota
	oldestRead
	nextReceive
	peersRequest
)

// find returns the grant of a key that works, or nil.
func (a *access) find(key wv.Key) *grant {
	if !a.isListed {
		a.table.addUser(a)
	}
	return a.table.grants.Load().find(key)
}

// invalidSGE returns the first SGE of r that its token does not cover, or nil.
func (a *access) invalidSGE(r *wv.Request) *wv.SGE {
	need, checked := localRead, &a.checked[r.Op%wv.Opcodes]
	if r.Op == wv.OpReceive || r.Op.Fetches() {
		need = localWrite
	}
	if r.Flags&nd.OpInline != 0 || checked.Covers(r) {
		return nil
	}
	for i := range r.SGList {
		if sge := &r.SGList[i]; sge.Length > 0 {
			g := a.find(sge.Key)
			if g == nil || g.local&need == 0 || !g.covers(sge) {
				return sge
			}
			*checked = wv.NewSpan(g.buffer, sge.Key)
		}
	}
	return nil
}

// check returns what is wrong with the memory of r, or nil.
func (a *access) check(r *wv.Request) error {
	sge := a.invalidSGE(r)
	if sge == nil {
		return nil
	}
	switch g := a.find(sge.Key); {
	case g == nil || g.local == 0:
		return fault.New(nd.AccessViolation,
			"a %v has the token %#x, which names no registered region of this adapter", r.Op, nd.LocalToken(sge.Key))
	case g.covers(sge):
		return fault.New(nd.AccessViolation, "a %v points into a region that was registered without MRAllowLocalWrite", r.Op)
	default:
		return fault.New(nd.AccessViolation, "a %v has %d bytes at %#x, which are not within its region's %d bytes at %#x",
			r.Op, sge.Length, sge.Address, len(g.buffer), cpu.Address(g.buffer))
	}
}

// A Target is the memory that a peer's Read, Write or atomic names.
type Target struct {
	Address uint64
	Length  int
	Key     wv.Key
}

// remoteGrant returns the grant of a key that this pair's peer may use.
func (a *access) remoteGrant(key wv.Key) (*grant, Refusal) {
	switch g := a.find(key); {
	case g == nil:
		return nil, BadToken
	case g.local == 0 && g.pair.Load() != a:
		return nil, WrongPair
	default:
		return g, Accepted
	}
}

// resolve checks a peer's access, and returns the memory.
func (a *access) resolve(t Target, need Rights) ([]byte, Refusal) {
	if t.Length == 0 {
		return nil, Accepted // the standards have the key of an empty access ignored
	}
	g, refusal := a.remoteGrant(t.Key)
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
