// Package interval finds ranges of addresses that contain or overlap another.
package interval

import (
	"cmp"
	"math/rand/v2"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
)

// A Range is the addresses from Start up to, but not including, End.
type Range struct{ Start, End uint64 }

// Of returns the addresses of buffer.
func Of(buffer []byte) Range {
	start := cpu.Address(buffer)
	return Range{start, start + uint64(len(buffer))}
}

// A Node is a value and its range, which must not change while the node is in a tree.
type Node[V any] struct {
	Range
	Value V

	left, right *Node[V]
	maxEnd      uint64 // of the subtree
	priority    uint64 // random; it balances the tree, and orders nodes of equal Start
}

// A Tree is a set of nodes whose ranges may overlap. It is a treap, so each step takes
// logarithmic time. The zero value is empty. It is not safe for concurrent use.
type Tree[V any] struct{ root *Node[V] }

// Add inserts n, which is in no tree.
func (t *Tree[V]) Add(n *Node[V]) {
	n.left, n.right, n.priority = nil, nil, rand.Uint64()
	before, after := t.root.split(n)
	t.root = before.join(n.update()).join(after)
}

// Remove takes out n, which is in the tree.
func (t *Tree[V]) Remove(n *Node[V]) {
	t.root = t.root.without(n)
	n.left, n.right = nil, nil
}

// Containing returns a node that has all of r, or nil.
func (t *Tree[V]) Containing(r Range) *Node[V] {
	for n := t.root; n != nil; {
		switch {
		case n.Start > r.Start, n.left != nil && n.left.maxEnd >= r.End:
			n = n.left
		case n.End >= r.End:
			return n
		default:
			n = n.right
		}
	}
	return nil
}

// Overlapping returns the values of the nodes that have an address of r.
func (t *Tree[V]) Overlapping(r Range) []V {
	if r.Start == r.End {
		return nil
	}
	return t.root.appendOverlapping(nil, r)
}

func (n *Node[V]) appendOverlapping(values []V, r Range) []V {
	if n == nil || n.maxEnd <= r.Start {
		return values
	}
	values = n.left.appendOverlapping(values, r)
	if n.Start >= r.End {
		return values
	}
	if n.End > r.Start {
		values = append(values, n.Value)
	}
	return n.right.appendOverlapping(values, r)
}

func (n *Node[V]) precedes(other *Node[V]) bool {
	return cmp.Or(cmp.Compare(n.Start, other.Start), cmp.Compare(n.priority, other.priority)) < 0
}

// update follows a change of n's children.
func (n *Node[V]) update() *Node[V] {
	n.maxEnd = n.End
	for _, child := range [...]*Node[V]{n.left, n.right} {
		if child != nil {
			n.maxEnd = max(n.maxEnd, child.maxEnd)
		}
	}
	return n
}

// split divides n's subtree into the nodes that precede at, and the others.
func (n *Node[V]) split(at *Node[V]) (before, after *Node[V]) {
	switch {
	case n == nil:
		return nil, nil
	case n.precedes(at):
		n.right, after = n.right.split(at)
		return n.update(), after
	}
	before, n.left = n.left.split(at)
	return before, n.update()
}

// join merges n's subtree with one whose nodes all follow.
func (n *Node[V]) join(after *Node[V]) *Node[V] {
	switch {
	case n == nil || after == nil:
		return cmp.Or(n, after)
	case n.priority > after.priority:
		n.right = n.right.join(after)
		return n.update()
	}
	after.left = n.join(after.left)
	return after.update()
}

func (n *Node[V]) without(gone *Node[V]) *Node[V] {
	switch {
	case n == gone:
		return n.left.join(n.right)
	case n.precedes(gone):
		n.right = n.right.without(gone)
	default:
		n.left = n.left.without(gone)
	}
	return n.update()
}
