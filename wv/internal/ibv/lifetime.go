//go:build linux

package ibv

import "sync/atomic"

// A lifetime keeps a library object until its last holder has let go. That is
// usually its Close, but a call under way or an abandoned connection request
// may hold a queue pair for longer, and with it the queues that it uses.
type lifetime struct {
	holders atomic.Int32
	device  *device
	destroy func() error
}

// begin makes the caller the first holder.
func (l *lifetime) begin(d *device, destroy func() error) {
	l.device, l.destroy = d, destroy
	l.holders.Store(1)
	d.children.Add(1)
}

// hold adds a holder, unless the object is gone.
func (l *lifetime) hold() bool { return addIfPositive(&l.holders, 1) }

// close lets go, and returns the error of destroying the object if that follows.
func (l *lifetime) close() error {
	if l.holders.Add(-1) > 0 {
		return nil
	}
	defer l.device.children.Done()
	return l.destroy()
}

// release is close for a holder with nobody to report to. What it fails to
// destroy goes with the device's context.
func (l *lifetime) release() { _ = l.close() }

func addIfPositive(count *atomic.Int32, delta int32) bool {
	for {
		n := count.Load()
		if n <= 0 {
			return false
		}
		if count.CompareAndSwap(n, n+delta) {
			return true
		}
	}
}
