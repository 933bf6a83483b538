package cpu

import "testing"

var increment = func(n *int) { *n++ }

//go:noinline
func incrementAtDepth(depth int) int {
	if depth > 0 {
		return incrementAtDepth(depth - 1)
	}
	var n int
	increment(NoEscape(&n))
	return n
}

func TestNoEscapeFollowsAStackThatGrows(t *testing.T) {
	for depth := range 600 {
		result := make(chan int)
		go func() { result <- incrementAtDepth(depth) }()
		if <-result != 1 {
			t.Fatalf("at a depth of %d calls, the callee wrote to an old stack", depth)
		}
	}
}
