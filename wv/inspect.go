package wv

import (
	"github.com/netdirect-go/netdirect/nd"
)

// An Inspector is the part of a Device that explains it. None of it is on the
// data path, and no lock is held.
type Inspector interface {
	// DeviceInfo returns what Info has no field for. It never changes.
	DeviceInfo() nd.DeviceInfo
	// Port returns the port's present attributes, or nd.NotSupported.
	Port() (nd.PortInfo, error)
	// Counters returns a new map of the present totals.
	Counters() (nd.Counters, error)
	// CanCapRate returns nil if connections obey the Rate of their terms, and
	// otherwise why not, as nd.NotSupported.
	CanCapRate() error
}
