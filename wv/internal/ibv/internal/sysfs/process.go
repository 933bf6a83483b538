package sysfs

import (
	"fmt"
	"strings"
)

// PinnedBytes returns how much memory this process has pinned for devices, which
// is what the kernel holds against the limit on locked memory.
func (t Tree) PinnedBytes() int {
	var kibibytes int
	_, rest, _ := strings.Cut(t.read("proc/self/status"), "VmPin:")
	_, _ = fmt.Sscan(rest, &kibibytes) // 0 without /proc
	return kibibytes << 10
}
