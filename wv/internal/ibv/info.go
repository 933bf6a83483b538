//go:build linux

package ibv

import (
	"cmp"
	"encoding/binary"
	"math"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv/internal/hardware"
	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/sysfs"
	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/verbs"
)

const (
	// The limits on private data. On InfiniBand they are what is left of a request and of a
	// reject, which has less room than an answer. On iWARP, librdmacm stores the length in one
	// byte, and siw counts the four bytes of the read limits in it.
	ibCallerData, ibCalleeData, iwarpData = 56, 148, math.MaxUint8 - 4
	// librdmacm takes 255 to mean "the device's maximum".
	maxReadLimit = 254
	// A Bind has 32 bits for the length, and mlx5 takes 31.
	maxWindowSize = 1 << 31
	// For a port that states no limit. That is MANA, whose later drivers state this.
	unstatedMessageSize = 16 << 20
	// From here on, a round trip for a token costs less than a copy.
	largeThreshold = 64 << 10
)

// describe sets the device's traits and info.
func (d *device) describe() error {
	attr, err := d.context.Query()
	if err != nil {
		return d.cannot("report its attributes", err)
	}
	port, err := d.context.QueryPort(d.port)
	if err != nil {
		return d.cannot("report its port's attributes", err)
	}
	if port.State != verbs.PortActive && port.State != verbs.PortActiveDefer {
		return fault.New(nd.DeviceNotReady,
			"port %d of %s is not active; bring its interface up, and check the cable and, on InfiniBand, the subnet manager", d.port, d.name)
	}
	if attr.VendorID == 0 { // as MANA leaves it in Linux 6.12
		attr.VendorID, attr.PartID = sysfs.System.PCIIdentity(d.name)
	}
	d.traits = traitsOf(d.context.Device.Transport, attr, port)
	d.traits.windows = d.traits.windows && !d.traits.refusesBind && d.canCreateWindows()
	d.deviceInfo = deviceInfoOf(d.name, attr)
	d.info = d.reportedInfo(attr, port)
	if err := d.occupyBadOffset(); err != nil {
		return err
	}
	// The limits of the software devices do not depend on each other, and a
	// queue pair at all of them takes a hundred megabytes.
	return d.probe(&d.info, !d.traits.software())
}

func (d *device) reportedInfo(attr *verbs.DeviceAttr, port *verbs.PortAttr) nd.AdapterInfo {
	cqDepth := int(attr.MaxCQDepth) - hiddenRoom
	regionSize := int(min(attr.MaxRegionSize, math.MaxInt))
	info := nd.AdapterInfo{
		InfoVersion: nd.Version2,
		VendorId:    attr.VendorID,
		DeviceId:    attr.PartID,
		AdapterId:   binary.BigEndian.Uint64(attr.NodeGUID[:]) + uint64(d.port-1),

		MaxRegistrationSize: regionSize,
		MaxWindowSize:       regionSize,

		MaxInitiatorSge:   int(attr.MaxSGE),
		MaxReceiveSge:     int(attr.MaxSGE),
		MaxReadSge:        max(1, int(attr.MaxReadSGE)),
		MaxTransferLength: int(min(cmp.Or(port.MaxMessage, unstatedMessageSize), math.MaxInt32)), // drivers add lengths in an int

		MaxInboundReadLimit:  min(int(attr.MaxInboundReads), maxReadLimit),
		MaxOutboundReadLimit: min(int(attr.MaxOutboundReads), maxReadLimit),

		// A queue that is deeper than any completion queue would overrun it.
		MaxReceiveQueueDepth:    min(int(attr.MaxQPDepth), cqDepth),
		MaxInitiatorQueueDepth:  min(int(attr.MaxQPDepth)-hardware.MarkerSlots, cqDepth),
		MaxCompletionQueueDepth: cqDepth,

		LargeRequestThreshold: largeThreshold,
		MaxCallerData:         ibCallerData,
		MaxCalleeData:         ibCalleeData,
		AdapterFlags:          nd.AdapterLoopbackConnections,
	}
	if attr.MaxSRQs > 0 {
		info.MaxSharedReceiveQueueDepth = min(int(attr.MaxSRQDepth), cqDepth)
		info.MaxReceiveSge = min(info.MaxReceiveSge, int(attr.MaxSRQSGE))
	}
	if d.traits.iwarp {
		info.MaxCallerData, info.MaxCalleeData = iwarpData, iwarpData
	}
	if d.traits.windows {
		info.MaxWindowSize = min(regionSize, maxWindowSize)
	} else {
		info.AdapterFlags |= nd.AdapterWindowsUnconfined
	}
	info.AdapterFlags |= extensionsOf(d.traits, attr.Atomicity)
	if attr.MaxModerationCount > 0 {
		info.AdapterFlags |= nd.AdapterCQInterruptModeration
	}
	if d.context.Vectors > 1 {
		info.AdapterFlags |= nd.AdapterMultiEngine
	}
	return info
}

// extensionsOf returns the flags for the requests that ND2 lacks. On iWARP they are
// optional, and verbs does not tell whether a card has them.
func extensionsOf(t traits, atomicity verbs.Atomicity) nd.AdapterFlags {
	switch {
	case t.iwarp:
		return 0
	case atomicity == verbs.AtomicNone:
		return nd.AdapterWriteWithImmediate
	case atomicity == verbs.AtomicGlobal:
		return nd.AdapterWriteWithImmediate | nd.AdapterAtomics | nd.AdapterGlobalAtomics
	}
	return nd.AdapterWriteWithImmediate | nd.AdapterAtomics
}
