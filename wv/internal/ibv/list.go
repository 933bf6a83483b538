//go:build linux

package ibv

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/sysfs"
	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/verbs"
)

// ampleLockedMemory is the limit below which a program's buffers may well not fit.
const ampleLockedMemory = 1 << 30

func (p provider) List() ([]nd.AdapterEntry, error) {
	links, err := sysfs.HostLinks()
	if err != nil {
		return nil, fault.System(err, "cannot list the network interfaces")
	}
	entries := sysfs.System.Inventory(links)
	if len(entries) == 0 {
		entries = []nd.AdapterEntry{{Problems: []nd.Problem{{Kind: nd.ProblemNoDevice, Detail: "this host has no RDMA device; " + noDeviceRemedy}}}}
	}
	common := processProblems()
	for i := range entries {
		e := &entries[i]
		e.Provider, e.Problems = p.Name(), append(e.Problems, common...)
		if e.Usable() {
			confirm(e)
		}
	}
	return entries, nil
}

// processProblems returns those that this process has with any device.
func processProblems() (problems []nd.Problem) {
	if err := loadLibraries(); err != nil {
		problems = append(problems, nd.Problem{Kind: nd.ProblemNoLibrary, Detail: fault.Explanation(err)})
	}
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit) == nil && limit.Cur < ampleLockedMemory {
		problems = append(problems, nd.Problem{Kind: nd.ProblemLowLockedMemory, Detail: fmt.Sprintf(
			"without CAP_IPC_LOCK, a device's regions and queues may take only %d KiB; raise that with `ulimit -l unlimited`, "+
				"systemd's LimitMEMLOCK=infinity or Docker's --ulimit memlock=-1", limit.Cur>>10)})
	}
	return problems
}

// confirm keeps the addresses that the connection manager assigns to the entry's port. Only
// the connection manager knows which of two devices on one interface gets an address, and
// whether libibverbs has the device's driver.
func confirm(e *nd.AdapterEntry) {
	var objection nd.Problem
	e.Addresses = slices.DeleteFunc(e.Addresses, func(address netip.Addr) bool {
		switch device, port, err := deviceOf(address); {
		case errors.Is(err, unix.EADDRNOTAVAIL):
			objection = nd.Problem{Kind: nd.ProblemNoAddress, Detail: fmt.Sprintf("%v is not ready for use; see `ip address show %s`", address, e.Interface)}
		case errors.Is(err, unix.EPERM), errors.Is(err, unix.EACCES):
			objection = nd.Problem{Kind: nd.ProblemNoDeviceNode, Detail: "the nodes in /dev/infiniband do not open; give a container each with `--device`"}
		case err != nil:
			objection = nd.Problem{Kind: nd.ProblemNoLibrary, Detail: fmt.Sprintf(
				"librdmacm cannot use %s (%v), as when its driver is missing; %s", e.Device, err, packagesRemedy)}
		case device != e.Device || port != e.Port.Number:
			objection = nd.Problem{Kind: nd.ProblemNoAddress, Detail: fmt.Sprintf(
				"the addresses of %s lead to port %d of %s instead; remove one of the two devices", e.Interface, port, device)}
		default:
			return false
		}
		return true
	})
	if len(e.Addresses) == 0 {
		e.Addresses, e.Problems = nil, append(e.Problems, objection)
	}
}

// deviceOf asks the connection manager which port Open would get for address.
func deviceOf(address netip.Addr) (device string, port int, err error) {
	watchRemovals()
	channel, err := verbs.CreateEventChannel(func(int32) error { return nil }) // it has no events
	if err != nil {
		return "", 0, err
	}
	defer channel.Destroy()
	id, err := channel.CreateID(verbs.PortSpaceDatagram)
	if err != nil {
		return "", 0, err
	}
	defer id.Destroy() //nolint:errcheck // else it goes with the channel
	if err := id.Anchor(address); err != nil {
		return "", 0, err
	}
	if id.Context == nil {
		return "", 0, unix.ENODEV
	}
	return id.Context.Device.Name(), int(id.Port), nil
}
