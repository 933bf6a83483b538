//go:build linux

package ibv

import (
	"math/bits"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/sysfs"
)

const groupSize = 64

// chooseVector spreads queues over the completion vectors, unless one asks for processors.
func (d *device) chooseVector(wanted nd.Affinity) int {
	count := max(1, int(d.context.Vectors))
	if wanted.Mask == 0 {
		return int((d.nextVector.Add(1) - 1) % uint32(count))
	}
	return vectorFor(wanted, count, sysfs.System.VectorProcessors(d.name))
}

func vectorFor(wanted nd.Affinity, count int, known map[int][]int) int {
	for vector := range count {
		if a := affinityOf(known[vector]); a.Group == wanted.Group && a.Mask&wanted.Mask != 0 {
			return vector
		}
	}
	// Drivers deal their vectors out to the processors in order.
	return (int(wanted.Group)*groupSize + bits.TrailingZeros64(wanted.Mask)) % count
}

func (c *completionQueue) Affinity() (nd.Affinity, error) {
	processors := sysfs.System.VectorProcessors(c.device.name)[c.vector]
	if len(processors) == 0 {
		return nd.Affinity{}, fault.New(nd.NotSupported,
			"%s does not tell which interrupt serves its completion vector %d", c.device.name, c.vector)
	}
	return affinityOf(processors), nil
}

// affinityOf returns the processors that are in the group of the first.
func affinityOf(processors []int) nd.Affinity {
	var affinity nd.Affinity
	for _, p := range processors {
		if group := p / groupSize; group == processors[0]/groupSize {
			affinity.Group = uint16(group)
			affinity.Mask |= 1 << (p % groupSize)
		}
	}
	return affinity
}
