package sysfs

import (
	"regexp"
	"strconv"
	"strings"
)

// Drivers tell which interrupt serves a completion vector only through its
// name, as in mlx5_comp3@pci:0000:3b:00.0.
var completionInterrupt = regexp.MustCompile(`comp(\d+)(?:@|$)`)

// VectorProcessors returns the processors that take the interrupts of each of a
// device's completion vectors, as far as the driver lets on.
func (t Tree) VectorProcessors(device string) map[int][]int {
	vectors := map[int][]int{}
	for _, irq := range t.list(devicesDir, device, "device/msi_irqs") {
		match := completionInterrupt.FindStringSubmatch(t.read("sys/kernel/irq", irq, "actions"))
		if match == nil {
			continue
		}
		processors := parseList(t.read("proc/irq", irq, "effective_affinity_list"))
		if len(processors) == 0 {
			processors = parseList(t.read("proc/irq", irq, "smp_affinity_list"))
		}
		if vector, err := strconv.Atoi(match[1]); err == nil && len(processors) > 0 {
			vectors[vector] = processors
		}
	}
	return vectors
}

// parseList expands a list such as "0-2,8".
func parseList(list string) []int {
	var numbers []int
	for span := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(span, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.Atoi(from)
		last, lastErr := strconv.Atoi(to)
		if firstErr != nil || lastErr != nil {
			return nil
		}
		for n := first; n <= last; n++ {
			numbers = append(numbers, n)
		}
	}
	return numbers
}
