// Package cpu has what depends on the processor: the memory operations that
// sync/atomic lacks, and copies between cores.
package cpu
