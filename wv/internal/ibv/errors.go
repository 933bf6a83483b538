//go:build linux

package ibv

import (
	"errors"
	"fmt"
	"math"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/sysfs"
)

// cannot explains why the device failed to do what. It returns nil if err is nil.
func (d *device) cannot(what string, err error) error {
	what = d.name + " cannot " + what
	switch {
	case err == nil:
		return nil
	case d.isGone():
		return d.errRemoved()
	case errors.Is(err, unix.EIO), errors.Is(err, unix.ENODEV):
		return fault.Wrap(err, nd.DeviceRemoved, "%s, and seems to be gone", what)
	case errors.Is(err, unix.EMFILE), errors.Is(err, unix.ENFILE):
		return fault.System(err, what)
	case errors.Is(err, unix.ENOMEM), errors.Is(err, unix.EPERM): // the latter if the limit is 0
		return fault.Wrap(err, nd.InsufficientResources, "%s%s", what, lockedMemoryAdvice())
	case errors.Is(err, unix.ENOSPC), errors.Is(err, unix.EAGAIN):
		return fault.Wrap(err, nd.InsufficientResources, "%s; close what is no longer used", what)
	case errors.Is(err, unix.EOPNOTSUPP), errors.Is(err, unix.ENOSYS):
		return fault.Wrap(err, nd.NotSupported, "%s", what)
	case errors.Is(err, unix.EINVAL):
		return fault.Wrap(err, nd.InvalidParameterMix, "%s", what)
	}
	return fault.Wrap(err, nd.Unsuccessful, "%s", what)
}

// lockedMemoryAdvice names the usual reason for ENOMEM, if it can be the reason.
func lockedMemoryAdvice() string {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit) != nil || limit.Cur == math.MaxUint64 {
		return ""
	}
	return fmt.Sprintf("; the limit on locked memory is %d bytes, of which %d are in use, so raise it with `ulimit -l`",
		limit.Cur, sysfs.System.PinnedBytes())
}

// freed returns the error of destroying an object. Once a device is gone, the
// kernel has destroyed its objects and refuses to do so again.
func (d *device) freed(what string, err error) error {
	if err == nil || d.isGone() || errors.Is(err, unix.EIO) {
		return nil
	}
	return fault.Wrap(err, nd.Unsuccessful, "%s cannot free %s", d.name, what)
}
