package nd

import "net/netip"

// DeviceInfo holds what [AdapterInfo] has no field for. On software providers
// the identity is empty, and a count that only memory limits is math.MaxInt32.
type DeviceInfo struct {
	Name            string // such as "mlx5_0"
	NodeGUID        uint64
	HardwareVersion uint32
	FirmwareVersion string

	// How many objects the device can hold, for all of its users together.
	MaxQueuePairs          int
	MaxCompletionQueues    int
	MaxSharedReceiveQueues int
	MaxMemoryRegions       int
	MaxMemoryWindows       int // 0 does not rule windows out; see AdapterWindowsUnconfined

	// InboundReadPool is how many Reads all queue pairs together can serve at
	// once. InboundReadsGuaranteed says that it is enough for MaxQueuePairs of
	// them to have the adapter's MaxInboundReadLimit each.
	InboundReadPool        int
	InboundReadsGuaranteed bool
}

// PortInfo holds the attributes that a device's port has at one moment.
type PortInfo struct {
	Number    int // from 1
	State     PortState
	LinkLayer LinkLayer
	Width     LinkWidth
	Speed     LinkSpeed

	LID          uint16 // 0 except on InfiniBand
	ServiceLevel uint8  // towards the subnet manager; a connection gets its own with its path
	PKey         uint16 // the partition of the adapter's interface; 0 on iWARP
	PKeyIndex    int    // its place in the port's table, or -1
	GIDs         []GID  // the entries in use
	Capabilities PortCapabilities

	// Only an open adapter can tell the rest.
	MTU, MaxMTU int  // in bytes
	IPBasedGIDs bool // the GIDs are the interface's IP addresses
	GRHRequired bool // the port demands a global route header, even on InfiniBand
}

// Gbps returns the port's nominal rate, or 0 if that is unknown.
func (p PortInfo) Gbps() float64 { return float64(p.Width) * p.Speed.Gbps() }

// NeedsGRH reports whether an address on this port must have a global route
// header: on every link layer but InfiniBand, and there if the port demands it.
// Connections see to that themselves. On iWARP, the IP header plays the part.
func (p PortInfo) NeedsGRH() bool { return p.GRHRequired || !p.LinkLayer.IsInfiniBand() }

// A GID is an entry in a port's table of global identifiers.
type GID struct {
	Index     int
	Value     netip.Addr // always 128 bits; an IPv4 address is mapped
	Type      GIDType
	Interface string // empty on InfiniBand
}
