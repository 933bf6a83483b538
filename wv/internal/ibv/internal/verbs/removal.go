//go:build linux

package verbs

import (
	"net/netip"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// librdmacm keeps a context on each device that it has used, for the life of the
// process, and the removal of a software device waits for every context.

// A sharedContext is what the kernel sees of one of those. The library may have freed it.
type sharedContext struct {
	commandFD, eventFD int
	node               [2]uint64 // the identity of the file behind commandFD
}

func identityOf(fd int) [2]uint64 {
	var stat unix.Stat_t
	_ = unix.Fstat(fd, &stat) // zero if it is closed
	return [2]uint64{stat.Dev, stat.Ino}
}

// note records a context of librdmacm's that is in use. The lock is held.
func (c *Context) note() {
	discovered.contexts[addressOf(c.Device)] = sharedContext{int(c.commandFD), int(c.EventFD), identityOf(int(c.commandFD))}
}

// Anchor is Bind to any port, for the first ID that is to use the device of an address.
func (id *ID) Anchor(local netip.Addr) error {
	discovered.Lock()
	defer discovered.Unlock()
	forgetRemovedDevices()
	err := id.Bind(netip.AddrPortFrom(local, 0))
	if err == nil && id.Context != nil {
		id.Context.note()
	}
	return err
}

// ForgetRemovedDevices ends librdmacm's context on each device that is gone, at the
// latest once no ID uses it.
func ForgetRemovedDevices() {
	discovered.Lock()
	defer discovered.Unlock()
	forgetRemovedDevices()
}

func forgetRemovedDevices() {
	// The library lets go of devices when it lists them, unless it finds none at all.
	canList := discover() && len(discovered.present) > 0
	anyIsGone := false
	for device, context := range discovered.contexts {
		if !slices.Contains(discovered.present, device) {
			delete(discovered.contexts, device)
			if anyIsGone = true; !canList {
				context.disconnect()
			}
		}
	}
	if !anyIsGone || !canList {
		return
	}
	count := new(int32)
	if list, _ := rdma.getDevices.call(count); list != 0 {
		for _, context := range wordsAt(list, int(*count)) { // It has opened every device.
			pointerTo[Context](context).note()
		}
		_, _ = rdma.freeDevices.call(list)
	}
}

// disconnect closes the context in the kernel, and leaves the library descriptors to close.
func (c sharedContext) disconnect() {
	null, err := os.Open(os.DevNull)
	if err != nil {
		return
	}
	defer null.Close()
	if identityOf(c.commandFD) == c.node {
		_ = unix.Dup3(int(null.Fd()), c.commandFD, unix.O_CLOEXEC)
		_ = unix.Dup3(int(null.Fd()), c.eventFD, unix.O_CLOEXEC)
	}
}
