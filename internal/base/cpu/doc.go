// Package cpu has what depends on the processor: the memory operations that
// sync/atomic lacks, and hints about cache lines.
package cpu
