package interval

import (
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestTreeAgreesWithAList(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	someRange := func() Range {
		start := random.Uint64N(300)
		return Range{start, start + 1 + random.Uint64N(1<<random.IntN(6))}
	}
	var tree Tree[int]
	var list []*Node[int]
	for step := range 5000 {
		if i := random.IntN(200); i < len(list) {
			tree.Remove(list[i])
			list = slices.Delete(list, i, i+1)
		} else {
			list = append(list, &Node[int]{Range: someRange(), Value: step})
			tree.Add(list[len(list)-1])
		}

		r := someRange()
		var overlapping []int
		var containing []*Node[int]
		for _, n := range list {
			if n.Start < r.End && r.Start < n.End {
				overlapping = append(overlapping, n.Value)
			}
			if n.Start <= r.Start && r.End <= n.End {
				containing = append(containing, n)
			}
		}
		if got := slices.Sorted(slices.Values(tree.Overlapping(r))); !slices.Equal(got, overlapping) {
			t.Fatalf("step %d: %v overlap %v, want %v", step, got, r, overlapping)
		}
		if got := tree.Containing(r); !slices.Contains(containing, got) && (got != nil || containing != nil) {
			t.Fatalf("step %d: %v contains %v, want one of %v", step, got, r, containing)
		}
	}
}

func (n *Node[V]) height() int {
	if n == nil {
		return 0
	}
	return 1 + max(n.left.height(), n.right.height())
}

func TestASearchSkipsSubtreesThatCannotOverlap(t *testing.T) {
	const count = 30_000
	var tree Tree[int]
	nodes := make([]Node[int], count)
	for i := range nodes {
		nodes[i] = Node[int]{Range: Range{uint64(i), uint64(i + 1)}, Value: i}
		tree.Add(&nodes[i])
	}
	height := tree.root.height()
	if limit := 5 * bits.Len(count); height > limit {
		t.Fatalf("the height is %d, want at most %d", height, limit)
	}

	// Each leaf now claims to overlap everything, so a search reports those that it visits.
	for i := range nodes {
		if n := &nodes[i]; n.left == nil && n.right == nil {
			n.Range, n.maxEnd = Range{0, count}, count
		}
	}
	if visited := len(tree.Overlapping(Range{count / 2, count/2 + 1})); visited > 2*height {
		t.Fatalf("the search visited %d leaves of a tree of height %d", visited, height)
	}
}
