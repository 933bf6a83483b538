package nd

import (
	"net/netip"
	"slices"
)

// An AdapterEntry describes an adapter without opening it. The adapter may have problems that
// keep it from opening. A port with several interfaces, such as VLANs or partitions, has an
// entry for each.
type AdapterEntry struct {
	Provider  string
	Transport Transport
	Device    string       // such as "mlx5_0"; empty on software providers
	Interface string       // empty if the port has none here
	Addresses []netip.Addr // each opens the adapter, given the provider

	PCIAddress  string    // such as "0000:3b:00.0"; empty if it is no PCI device
	DeviceNodes []string  // the device's files in /dev, whether or not they exist here
	Port        *PortInfo // nil without a device; lacks what only an open adapter can tell

	Problems []Problem
}

// Usable reports whether the adapter should open, as far as its problems show.
func (e AdapterEntry) Usable() bool {
	return !slices.ContainsFunc(e.Problems, func(p Problem) bool { return p.Kind.Fatal() })
}

// A Problem is why an adapter does not open, or is likely to fail later.
type Problem struct {
	Kind   ProblemKind
	Detail string // what is wrong, and the remedy
}

// A ProblemKind tells problems apart. There may come to be more.
type ProblemKind uint8

// The kinds of problem.
const (
	ProblemNoDevice        ProblemKind = iota + 1 // the provider has found none
	ProblemUnsupported                            // the device has no reliable connections
	ProblemNoLibrary                              // libibverbs, librdmacm or the device's driver does not load
	ProblemNoDeviceNode                           // a file in /dev is missing or forbidden
	ProblemPortDown                               // the port is not active
	ProblemNoAddress                              // no IP address leads to the port
	ProblemLowLockedMemory                        // large registrations will fail
)

// Fatal reports whether such a problem keeps an adapter from opening.
func (k ProblemKind) Fatal() bool { return k != ProblemLowLockedMemory }

// String returns a name such as "port down".
func (k ProblemKind) String() string {
	return codeName(k, []string{
		ProblemNoDevice: "no device", "unsupported", "no library", "no device node", "port down", "no address", "low locked memory",
	})
}

// MarshalText returns the same as String.
func (k ProblemKind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText is the inverse of MarshalText.
func (k *ProblemKind) UnmarshalText(text []byte) error { return unmarshalCode(k, text) }
