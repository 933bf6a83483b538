package ndnet

import (
	"slices"
	"sync"
	"time"

	"github.com/netdirect-go/netdirect/adapter"
)

// sweepInterval is how long a slab has to lie unused before it is freed.
const sweepInterval = time.Second

// A sizeClass is the part of a pool with the buffers of one order.
type sizeClass struct {
	free       []*buffer // a stack, so that the next is still in the cache
	fewestFree int       // since the last sweep
	emptySlabs int       // that have lent nothing
	// Registration has failed. Trying costs a system call, so it waits until
	// something has changed.
	exhausted bool
}

// A pool lends buffers to the connections of one adapter. No peer has any
// right to them.
//
// The buffers of minOrder are small, and the others large. A connection holds at
// most one small buffer for each Send and Receive, and can do with those alone.
// So the limit refuses only large ones, and nobody ever waits for the pool.
type pool struct {
	adapter *adapter.Adapter // nil if the buffers need no registration
	limit   int              // of the registered bytes, or 0

	sweeping sync.Mutex // held while slabs are freed; taken first

	mu      sync.Mutex // guards the rest; taken after a conn's lock
	classes [maxOrder + 1]sizeClass
	// In bytes: the small slabs, the most of them that the connections can need,
	// the large slabs, and the large buffers that are lent.
	small, smallReserve, large, largeLent int

	sweeper      *time.Timer
	sweepIsAhead bool
}

// reserveFor keeps room within the limit for the small buffers of so many connections.
func (p *pool) reserveFor(conns int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	perSlab := minOrder.buffersPerSlab()
	p.smallReserve = (conns*(receiveDepth+sendDepth) + perSlab - 1) / perSlab * minOrder.slabSize()
	p.forgetFailures()
}

func (p *pool) forgetFailures() {
	for o := range p.classes {
		p.classes[o].exhausted = false
	}
}

// allows reports whether the limit has room for so many bytes of large slabs.
func (p *pool) allows(large int) bool {
	return p.limit == 0 || large+max(p.small, p.smallReserve) <= p.limit
}

// get returns a buffer of the order or, if memory is short, a smaller one.
func (p *pool) get(o order) (*buffer, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.takeUpTo(o)
}

// getForReceive is get for a buffer that may lie posted for long. Such buffers
// leave half of the limit to the Sends that are to fill them, and get smaller as
// their half fills, so that the first connections do not take it all.
func (p *pool) getForReceive(wanted order) (*buffer, error) {
	const sharedAmong = 4 // connections, for which there must be room
	p.mu.Lock()
	defer p.mu.Unlock()
	o := wanted
	for o > minOrder && !p.allows(2*(p.largeLent+sharedAmong*receiveDepth*o.stride())) {
		o--
	}
	if o < wanted {
		counters.bufferShortages.Add(1)
	}
	return p.takeUpTo(o)
}

// unregistered holds the buffers for unread bytes for which no pool had room.
var unregistered [maxOrder + 1]sync.Pool

// getForUnread returns a large buffer of the order, which may be unregistered.
func (p *pool) getForUnread(o order) *buffer {
	p.mu.Lock()
	b := p.takeLarge(o)
	p.mu.Unlock()
	if b == nil {
		counters.bufferShortages.Add(1)
		b, _ = unregistered[o].Get().(*buffer)
	}
	if b == nil {
		b = &buffer{bytes: make([]byte, headerSize+o.size()), order: o}
	}
	return b
}

func (p *pool) takeUpTo(wanted order) (*buffer, error) {
	for o := wanted; o > minOrder; o-- {
		if b := p.takeLarge(o); b != nil {
			return b, nil
		}
		if o == wanted {
			counters.bufferShortages.Add(1)
		}
	}
	if len(p.classes[minOrder].free) == 0 && p.grow(minOrder) != nil {
		freeSlabs(p.removeEmptySlabs(func(c *sizeClass) int { return len(c.free) })) // which may make room
		if err := p.grow(minOrder); err != nil {
			return nil, err
		}
	}
	return p.take(minOrder), nil
}

// takeLarge returns nil if memory is short. While new connections keep the pool
// above its limit it lends nothing, so that slabs fall empty.
func (p *pool) takeLarge(o order) *buffer {
	class := &p.classes[o]
	if len(class.free) == 0 && !class.exhausted && p.allows(p.large+o.slabSize()) {
		class.exhausted = p.grow(o) != nil
	}
	if len(class.free) == 0 || !p.allows(p.large) {
		return nil
	}
	p.largeLent += o.stride()
	return p.take(o)
}

func (p *pool) take(o order) *buffer {
	class := &p.classes[o]
	last := len(class.free) - 1
	b := class.free[last]
	class.free[last], class.free = nil, class.free[:last]
	class.fewestFree = min(class.fewestFree, last)
	if b.slab.lent == 0 {
		class.emptySlabs--
	}
	b.slab.lent++
	return b
}

func (p *pool) grow(o order) error {
	s, err := newSlab(p.adapter, o.slabSize())
	if err != nil {
		return err
	}
	class, token := &p.classes[o], s.region.GetLocalToken()
	buffers := make([]buffer, o.buffersPerSlab())
	for i := range slices.Backward(buffers) {
		start, end := i*o.stride()+cacheLine-headerSize, (i+1)*o.stride()
		buffers[i] = buffer{bytes: s.memory[start:end:end], token: token, order: o, slab: s}
		class.free = append(class.free, &buffers[i])
	}
	class.emptySlabs++
	p.countSlabs(o, 1)
	return nil
}

func (p *pool) countSlabs(o order, count int) {
	if o == minOrder {
		p.small += count * o.slabSize()
	} else {
		p.large += count * o.slabSize()
	}
}

// put takes back a buffer, which may be nil.
func (p *pool) put(b *buffer) {
	if b == nil {
		return
	}
	if b.slab == nil {
		unregistered[b.order].Put(b)
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	class := &p.classes[b.order]
	class.free = append(class.free, b)
	if b.order > minOrder {
		p.largeLent -= b.order.stride()
	}
	b.slab.lent--
	if b.slab.lent == 0 {
		class.emptySlabs++
		p.scheduleSweep()
	}
}

func (p *pool) scheduleSweep() {
	switch {
	case p.sweepIsAhead:
	case p.sweeper == nil:
		p.sweeper = time.AfterFunc(sweepInterval, p.sweep)
	default:
		p.sweeper.Reset(sweepInterval)
	}
	p.sweepIsAhead = true
}

// sweep frees as many empty slabs as have not been needed since the last sweep.
// It runs only while there are empty ones.
func (p *pool) sweep() {
	p.sweeping.Lock()
	defer p.sweeping.Unlock()
	p.mu.Lock()
	unused := p.removeEmptySlabs(func(c *sizeClass) int { return c.fewestFree })
	p.forgetFailures()
	p.sweepIsAhead = false
	if slices.ContainsFunc(p.classes[:], func(c sizeClass) bool { return c.emptySlabs > 0 }) {
		p.scheduleSweep()
	}
	p.mu.Unlock()
	freeSlabs(unused)
}

// removeEmptySlabs takes up to surplus buffers out of each class, in whole slabs.
func (p *pool) removeEmptySlabs(surplus func(*sizeClass) int) (unused []*slab) {
	for o := minOrder; o <= maxOrder; o++ {
		class := &p.classes[o]
		if count := min(surplus(class)/o.buffersPerSlab(), class.emptySlabs); count > 0 {
			unused = append(unused, class.removeEmptySlabs(count)...)
			p.countSlabs(o, -count)
		}
		class.fewestFree = len(class.free)
	}
	return unused
}

func (c *sizeClass) removeEmptySlabs(count int) (unused []*slab) {
	c.free = slices.DeleteFunc(c.free, func(b *buffer) bool {
		if s := b.slab; s.lent == 0 && !s.unused && len(unused) < count {
			s.unused, unused = true, append(unused, s)
		}
		return b.slab.unused
	})
	c.emptySlabs -= count
	return unused
}

// close frees the pool, which has every buffer back.
func (p *pool) close() {
	p.sweeping.Lock()
	defer p.sweeping.Unlock()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.sweeper != nil {
		p.sweeper.Stop()
	}
	freeSlabs(p.removeEmptySlabs(func(c *sizeClass) int { return len(c.free) }))
}
