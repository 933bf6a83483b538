//go:build linux

package ibv

import (
	"encoding/binary"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/netif"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/sysfs"
	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/verbs"
)

func (d *device) DeviceInfo() nd.DeviceInfo { return d.deviceInfo }

func deviceInfoOf(name string, attr *verbs.DeviceAttr) nd.DeviceInfo {
	return nd.DeviceInfo{
		Name:            name,
		NodeGUID:        binary.BigEndian.Uint64(attr.NodeGUID[:]),
		HardwareVersion: attr.HardwareVersion,
		FirmwareVersion: unix.ByteSliceToString(attr.FirmwareVersion[:]),

		MaxQueuePairs:          int(attr.MaxQueuePairs),
		MaxCompletionQueues:    int(attr.MaxCQs),
		MaxSharedReceiveQueues: int(attr.MaxSRQs),
		MaxMemoryRegions:       int(attr.MaxRegions),
		MaxMemoryWindows:       int(attr.MaxWindows),

		InboundReadPool:        int(attr.InboundReadPool),
		InboundReadsGuaranteed: int(attr.InboundReadPool) >= int(attr.MaxQueuePairs)*min(int(attr.MaxInboundReads), maxReadLimit),
	}
}

func (d *device) Port() (nd.PortInfo, error) {
	attr, err := d.context.QueryPort(d.port)
	if err != nil {
		return nd.PortInfo{}, d.cannot("report its port's attributes", err)
	}
	return withVerbs(sysfs.System.PortInfo(d.name, int(d.port), d.interfaceName()), attr), nil
}

// withVerbs adds libibverbs' attributes of a port to those from sysfs. The two disagree on bit
// 26 of the capabilities. In sysfs it has InfiniBand's meaning, and libibverbs overwrites it
// with "IP-based GIDs".
func withVerbs(port nd.PortInfo, attr *verbs.PortAttr) nd.PortInfo {
	port.State, port.LinkLayer = nd.PortState(attr.State), nd.LinkLayer(attr.LinkLayer)
	port.MTU, port.MaxMTU = attr.MTU.Bytes(), attr.MaxMTU.Bytes()
	port.GRHRequired = attr.Flags&verbs.PortGRHRequired != 0
	port.IPBasedGIDs = attr.Capabilities&verbs.PortIPBasedGIDs != 0
	port.Capabilities = nd.PortCapabilities(attr.Capabilities&^verbs.PortIPBasedGIDs) | port.Capabilities&nd.CapOtherLocalChanges
	return port
}

func (d *device) Counters() (nd.Counters, error) {
	counters, err := sysfs.System.Counters(d.name, int(d.port), d.interfaceName())
	if err != nil {
		return nil, fault.System(err, "cannot read the counters of "+d.name+" in /sys/class/infiniband")
	}
	return counters, nil
}

// interfaceName returns "" if the adapter's address is gone.
func (d *device) interfaceName() string {
	address, _ := d.anchor.Addresses()
	found, _ := netif.InterfaceOf(address.Addr())
	return found.Name
}
