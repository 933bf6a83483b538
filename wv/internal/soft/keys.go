package soft

import (
	"hash/maphash"
	"sync"
	"sync/atomic"
	"time"

	"github.com/netdirect-go/netdirect/internal/base/sharedmem"
	"github.com/netdirect-go/netdirect/internal/base/spin"
	"github.com/netdirect-go/netdirect/wv"
)

// Rights are what a key allows.
type Rights uint8

// The rights. Only regions have the local ones.
const (
	localRead Rights = 1 << iota
	localWrite
	RemoteRead
	RemoteWrite
)

// A grant is what a key stands for. Its fields are fixed while it has a key.
type grant struct {
	state  atomic.Uint64 // the key in the high half, or 0, and the pins in the low
	buffer []byte
	rights Rights
	pair   *QueuePair       // the only one that may use a window
	block  *sharedmem.Block // set if buffer is all of one, and links lend
}

const keyShift = 32

// pin keeps g as it is, if it still has the key, until unpin.
func (g *grant) pin(key wv.Key) bool {
	if wv.Key(g.state.Add(1)>>keyShift) == key {
		return true
	}
	g.unpin()
	return false
}

func (g *grant) unpin() { g.state.Add(^uint64(0)) }

var (
	keySeed    = maphash.MakeSeed()
	keysIssued atomic.Uint32
)

// keyAt is a secret permutation of the 32-bit numbers, a Feistel network. Applied
// to a counter it gives keys that a peer cannot predict, and that come round
// again only after 2^32 others.
func keyAt(n uint32) wv.Key {
	const rounds = 8
	left, right := uint16(n>>16), uint16(n)
	for round := range uint32(rounds) {
		left, right = right, left^uint16(maphash.Comparable(keySeed, round<<16|uint32(right)))
	}
	return wv.Key(left)<<16 | wv.Key(right)
}

// A keyTable finds grants by key.
type keyTable struct {
	cache [512]atomic.Pointer[grant] // by the key's low bits; spares the data path the lock

	mu     sync.RWMutex
	grants map[wv.Key]*grant
}

// reserve returns a new key for g, which does not work until activate.
func (t *keyTable) reserve(g *grant) wv.Key {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.grants == nil {
		t.grants = map[wv.Key]*grant{}
	}
	for {
		if key := keyAt(keysIssued.Add(1)); key != 0 && t.grants[key] == nil {
			t.grants[key] = g
			return key
		}
	}
}

func (g *grant) activate(key wv.Key) { g.state.Or(uint64(key) << keyShift) }

// pin returns the pinned grant of key, or nil.
func (t *keyTable) pin(key wv.Key) *grant {
	if key == 0 {
		return nil
	}
	cached := &t.cache[int(key)%len(t.cache)]
	if g := cached.Load(); g != nil && g.pin(key) {
		return g
	}
	t.mu.RLock()
	g := t.grants[key]
	t.mu.RUnlock()
	if g == nil || !g.pin(key) {
		return nil
	}
	cached.Store(g)
	return g
}

// revoke kills key, and returns once nobody touches g's buffer through it. The
// caller has no pin on g.
func (t *keyTable) revoke(g *grant, key wv.Key) {
	g.state.And(1<<keyShift - 1)
	t.mu.Lock()
	delete(t.grants, key)
	t.mu.Unlock()
	const yields = 100
	for tries := 0; g.state.Load() != 0; tries++ {
		if tries < yields {
			spin.Yield()
		} else {
			time.Sleep(100 * time.Microsecond)
		}
	}
	if g.block != nil {
		g.block.Recall(uint32(key))
	}
	g.buffer, g.pair, g.block = nil, nil, nil
}
