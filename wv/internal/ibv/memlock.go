//go:build linux

package ibv

import (
	"math"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/sysfs"
)

var _ wv.PinningDevice = (*device)(nil)

func (*device) LockedMemoryLimit() int {
	var capabilities [2]unix.CapUserData
	if unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &capabilities[0]) == nil &&
		capabilities[0].Effective&(1<<unix.CAP_IPC_LOCK) != 0 {
		return math.MaxInt
	}
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit) // a failure leaves it 0
	return int(min(limit.Cur, math.MaxInt))
}

// canPin reports whether the limit on locked memory leaves room for size bytes. If it
// does not, nothing should commit the pages of a registration that is going to fail.
func (d *device) canPin(size int) bool {
	limit := d.LockedMemoryLimit()
	return limit == math.MaxInt || size <= limit-sysfs.System.PinnedBytes()
}
