//go:build !race

package order

// Race is whether the race detector is built in.
const Race = false
