package nd

import "fmt"

// A PortState is the logical state of a port, with InfiniBand's values.
type PortState uint8

// The states of a port.
const (
	PortDown        PortState = 1 // no link
	PortInit        PortState = 2 // a link, but no subnet manager has set it up
	PortArmed       PortState = 3 // set up, but not yet released for data
	PortActive      PortState = 4
	PortActiveDefer PortState = 5 // active, and recovering from an error of the link
)

// IsActive reports whether the port carries data.
func (s PortState) IsActive() bool { return s == PortActive || s == PortActiveDefer }

// String returns a name such as "active".
func (s PortState) String() string {
	return codeName(s, []string{PortDown: "down", "init", "armed", "active", "active (deferred)"})
}

// MarshalText returns the same as String.
func (s PortState) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText is the inverse of MarshalText.
func (s *PortState) UnmarshalText(text []byte) error { return unmarshalCode(s, text) }

// A LinkLayer is the kind of network that a port is on, with libibverbs' values.
type LinkLayer uint8

// The link layers.
const (
	LinkUnspecified LinkLayer = iota // from old drivers; counts as InfiniBand
	LinkInfiniBand
	LinkEthernet // RoCE or iWARP
)

// IsInfiniBand reports whether the link layer counts as InfiniBand.
func (l LinkLayer) IsInfiniBand() bool { return l == LinkUnspecified || l == LinkInfiniBand }

// String returns a name such as "Ethernet".
func (l LinkLayer) String() string {
	return codeName(l, []string{"unspecified", "InfiniBand", "Ethernet"})
}

// MarshalText returns the same as String.
func (l LinkLayer) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// UnmarshalText is the inverse of MarshalText.
func (l *LinkLayer) UnmarshalText(text []byte) error { return unmarshalCode(l, text) }

// A Transport is the protocol that a port speaks. Both ends of a connection
// need the same.
type Transport uint8

// The transports.
const (
	TransportNone Transport = iota // the device has no reliable connections
	TransportInfiniBand
	TransportRoCE
	TransportIWARP
	TransportSharedMemory
	TransportUnknown // the provider does not tell, as under ndspi
)

// String returns a name such as "RoCE".
func (t Transport) String() string {
	return codeName(t, []string{"none", "InfiniBand", "RoCE", "iWARP", "shared memory", "unknown"})
}

// MarshalText returns the same as String.
func (t Transport) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText is the inverse of MarshalText.
func (t *Transport) UnmarshalText(text []byte) error { return unmarshalCode(t, text) }

// A LinkSpeed is the signalling of one lane. The zero value is unknown.
type LinkSpeed uint8

// The speeds, slowest first.
const (
	SpeedSDR LinkSpeed = iota + 1
	SpeedDDR
	SpeedQDR
	SpeedFDR10
	SpeedFDR
	SpeedEDR
	SpeedHDR
	SpeedNDR
	SpeedXDR
)

// Gbps returns the nominal rate of one lane, or 0 if the speed is unknown.
func (s LinkSpeed) Gbps() float64 {
	rates := [...]float64{SpeedSDR: 2.5, 5, 10, 10, 14, 25, 50, 100, 200}
	if int(s) < len(rates) {
		return rates[s]
	}
	return 0
}

// String returns a name such as "EDR".
func (s LinkSpeed) String() string {
	return codeName(s, []string{"unknown", "SDR", "DDR", "QDR", "FDR10", "FDR", "EDR", "HDR", "NDR", "XDR"})
}

// MarshalText returns the same as String.
func (s LinkSpeed) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText is the inverse of MarshalText.
func (s *LinkSpeed) UnmarshalText(text []byte) error { return unmarshalCode(s, text) }

// A LinkWidth is a number of lanes. The zero value is unknown.
type LinkWidth uint8

// String returns a name such as "4X".
func (w LinkWidth) String() string {
	if w == 0 {
		return "unknown"
	}
	return fmt.Sprintf("%dX", uint8(w))
}

// A GIDType says which packets a GID is for.
type GIDType uint8

// The types of GID.
const (
	GIDUnknown GIDType = iota // the kernel does not tell
	GIDInfiniBand
	GIDRoCEv1 // in Ethernet frames, which stay in one subnet
	GIDRoCEv2 // in UDP, which can be routed
	GIDIWARP  // only holds the interface's hardware address
)

// String returns a name such as "RoCE v2".
func (t GIDType) String() string {
	return codeName(t, []string{"unknown", "InfiniBand", "RoCE v1", "RoCE v2", "iWARP"})
}

// MarshalText returns the same as String.
func (t GIDType) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText is the inverse of MarshalText.
func (t *GIDType) UnmarshalText(text []byte) error { return unmarshalCode(t, text) }
