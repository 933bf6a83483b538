//go:build race

package cpu

// Race is whether the race detector is built in.
const Race = true
