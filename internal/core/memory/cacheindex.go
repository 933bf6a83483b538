package memory

import (
	"github.com/netdirect-go/netdirect/internal/base/interval"
	"github.com/netdirect-go/netdirect/nd"
)

// A span is a range of addresses, which is not empty, and the rights to it.
type span struct {
	interval.Range
	flags nd.MRFlags
}

// An index finds a cache's entries by their addresses.
type index struct {
	all    interval.Tree[*entry]
	served map[span]*entry                       // those that Acquire may return
	kept   map[nd.MRFlags]*interval.Tree[*entry] // those that it may also return for a part
}

func newIndex() index {
	return index{served: map[span]*entry{}, kept: map[nd.MRFlags]*interval.Tree[*entry]{}}
}

// find returns an entry that may serve s, or nil. An entry that is not kept serves only its
// exact span. Otherwise the user of one part would keep the rest registered, after its owner
// may have unmapped it or ended its grant.
func (x *index) find(s span) *entry {
	if e := x.served[s]; e != nil {
		return e
	}
	if tree := x.kept[s.flags]; tree != nil {
		if node := tree.Containing(s.Range); node != nil {
			return node.Value
		}
	}
	return nil
}

// add starts to serve e, whose span is not served.
func (x *index) add(e *entry) {
	e.inAll = interval.Node[*entry]{Range: e.Range, Value: e}
	e.inKept = e.inAll
	x.all.Add(&e.inAll)
	x.served[e.span] = e
	if e.isKept {
		if x.kept[e.flags] == nil {
			x.kept[e.flags] = new(interval.Tree[*entry])
		}
		x.kept[e.flags].Add(&e.inKept)
	}
}

func (x *index) serves(e *entry) bool { return x.served[e.span] == e }

// stopServing hides e from find, if it is not hidden already.
func (x *index) stopServing(e *entry) {
	if !x.serves(e) {
		return
	}
	delete(x.served, e.span)
	if e.isKept {
		x.kept[e.flags].Remove(&e.inKept)
	}
}

// remove undoes add.
func (x *index) remove(e *entry) {
	x.stopServing(e)
	x.all.Remove(&e.inAll)
}
