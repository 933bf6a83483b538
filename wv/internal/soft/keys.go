package soft

import (
	"hash/maphash"
	"sync"
	"sync/atomic"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/internal/base/sharedmem"
	"github.com/netdirect-go/netdirect/wv"
)

// Rights are what a key allows.
type Rights uint8

// The rights.
const (
	localRead Rights = 1 << iota
	localWrite
	RemoteRead
	RemoteWrite
	RemoteAtomic
)

// A grant is what a key stands for. A window's is used again for each Bind, so a
// pass reads its other fields only after it has found its own pair in it.
type grant struct {
	key    atomic.Uint32 // 0 unless the key works
	local  Rights        // never changes, and is 0 in a window
	remote Rights
	buffer []byte
	pair   atomic.Pointer[access] // of the only one that may use a window
	block  *sharedmem.Block       // set if buffer is all of one, and links lend

	reserved wv.Key // guarded by the table's lock
}

func (g *grant) covers(sge *wv.SGE) bool {
	start := cpu.Address(g.buffer)
	return sge.Address >= start && sge.Address+uint64(sge.Length) <= start+uint64(len(g.buffer))
}

var (
	keySeed    = maphash.MakeSeed()
	keysIssued atomic.Uint32
)

// keyAt is a secret permutation of the 32-bit numbers, a Feistel network. Applied
// to a counter it gives keys that a peer cannot predict, and that come round
// again only with the counter.
func keyAt(n uint32) wv.Key {
	const rounds = 8
	left, right := uint16(n>>16), uint16(n)
	for round := range uint32(rounds) {
		left, right = right, left^uint16(maphash.Comparable(keySeed, round<<16|uint32(right)))
	}
	return wv.Key(left)<<16 | wv.Key(right)
}

// grants has each grant at its key's low bits. Only keys whose entry is free are
// issued, so a lookup needs no search, and doubling the size makes no two collide.
type grants []atomic.Pointer[grant]

func (t grants) entry(key wv.Key) *atomic.Pointer[grant] { return &t[int(key)&(len(t)-1)] }

// find returns the grant of a key that works, or nil.
func (t grants) find(key wv.Key) *grant {
	if g := t.entry(key).Load(); g != nil && g.key.Load() == uint32(key) {
		return g
	}
	return nil
}

// A keyTable holds a device's grants. Passes read it without a lock.
type keyTable struct {
	grants atomic.Pointer[grants]

	mu    sync.Mutex // guards changes of grants, and the next two
	count int
	users *access // a list of those that have looked for a key since the last awaitPasses

	awaiting sync.Mutex // held through awaitPasses
}

func (t *keyTable) init() {
	first := make(grants, 64)
	t.grants.Store(&first)
}

// reserve gives g a new key, which does not work until it is stored in g.key.
func (t *keyTable) reserve(g *grant) wv.Key {
	const entriesPerGrant = 4
	t.mu.Lock()
	defer t.mu.Unlock()
	t.count++
	if t.count*entriesPerGrant > len(*t.grants.Load()) {
		t.grow()
	}
	for {
		// The entry of key 0 stays empty, or that key would match a grant that does not work.
		key := keyAt(keysIssued.Add(1))
		if all := *t.grants.Load(); all.entry(key) != all.entry(0) && all.entry(key).CompareAndSwap(nil, g) {
			g.reserved = key
			return key
		}
	}
}

func (t *keyTable) grow() {
	old := *t.grants.Load()
	doubled := make(grants, 2*len(old))
	for i := range old {
		if g := old[i].Load(); g != nil {
			doubled.entry(g.reserved).Store(g)
		}
	}
	t.grants.Store(&doubled)
}

// revoke kills g's key. A pass that is under way may still touch the buffer.
func (t *keyTable) revoke(g *grant) {
	t.mu.Lock()
	defer t.mu.Unlock()
	g.key.Store(0)
	t.grants.Load().entry(g.reserved).Store(nil)
	t.count--
}

func (t *keyTable) addUser(a *access) {
	t.mu.Lock()
	defer t.mu.Unlock()
	a.isListed, a.nextUser, t.users = true, t.users, a
}

// awaitPasses returns once no pair uses a key that was revoked before. No lock is held.
func (t *keyTable) awaitPasses() {
	t.awaiting.Lock()
	defer t.awaiting.Unlock()
	t.mu.Lock()
	next := t.users
	t.users = nil
	t.mu.Unlock()
	for next != nil {
		a := next
		a.lock.Lock()
		next, a.nextUser, a.isListed = a.nextUser, nil, false
		clear(a.checked[:])
		a.lock.Unlock()
	}
}
