package memory

import (
	"math/bits"
	"slices"

	"github.com/netdirect-go/netdirect/nd"
)

// A span is a range of addresses, which is not empty, and the rights to it.
type span struct {
	start, end uint64
	flags      nd.MRFlags
}

func (s span) contains(part span) bool { return s.start <= part.start && part.end <= s.end }

func (s span) overlaps(other span) bool { return s.start < other.end && other.start < s.end }

// class is the logarithm of the least power of two that is not below the span's length.
func (s span) class() int { return bits.Len64(s.end - s.start - 1) }

// chunks returns the one or two chunks of its class that the span touches.
func (s span) chunks() []chunk {
	first, last := chunkAt(s.start, s.class(), s.flags), chunkAt(s.end-1, s.class(), s.flags)
	return slices.Compact([]chunk{first, last})
}

// A chunk is an aligned range of addresses whose length is 2 to the power of class.
type chunk struct {
	number uint64
	class  uint32
	flags  nd.MRFlags
}

func chunkAt(address uint64, class int, flags nd.MRFlags) chunk {
	return chunk{address >> class, uint32(class), flags}
}

// A bucket has the newest entries of a chunk's class that touch the chunk, and then
// nils. Each is longer than half the chunk, so no more than three do unless they overlap.
type bucket [4]*entry

// An index finds an entry that contains a span, in a number of steps that does not
// depend on how many there are. It always finds an equal span, and a larger one
// unless many overlap there.
type index struct {
	exact   map[span]*entry
	buckets map[chunk]bucket
	classes uint64 // has a bit for each class with entries
	counts  [64]int
}

func (x *index) find(s span) *entry {
	if e := x.exact[s]; e != nil {
		return e
	}
	for classes := x.classes >> s.class() << s.class(); classes != 0; classes &= classes - 1 {
		for _, e := range x.buckets[chunkAt(s.start, bits.TrailingZeros64(classes), s.flags)] {
			if e != nil && e.contains(s) {
				return e
			}
		}
	}
	return nil
}

// add lists e, whose span is not listed.
func (x *index) add(e *entry) {
	x.exact[e.span] = e
	for _, c := range e.chunks() {
		b := x.buckets[c]
		copy(b[1:], b[:])
		b[0] = e
		x.buckets[c] = b
	}
	x.counts[e.class()]++
	x.classes |= 1 << e.class()
}

func (x *index) has(e *entry) bool { return x.exact[e.span] == e }

// remove undoes add, and does nothing if that is undone already.
func (x *index) remove(e *entry) {
	if !x.has(e) {
		return
	}
	delete(x.exact, e.span)
	for _, c := range e.chunks() {
		b := x.buckets[c]
		if rest := slices.DeleteFunc(b[:], func(other *entry) bool { return other == e || other == nil }); len(rest) > 0 {
			x.buckets[c] = b
		} else {
			delete(x.buckets, c)
		}
	}
	x.counts[e.class()]--
	if x.counts[e.class()] == 0 {
		x.classes &^= 1 << e.class()
	}
}
