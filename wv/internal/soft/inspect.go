package soft

import (
	"math"
	"net/netip"
	"slices"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/netif"
	"github.com/netdirect-go/netdirect/nd"
)

// DeviceInfo implements wv.Inspector.
func (d *Device) DeviceInfo() nd.DeviceInfo {
	const plenty = math.MaxInt32
	return nd.DeviceInfo{
		MaxQueuePairs: plenty, MaxCompletionQueues: plenty, MaxSharedReceiveQueues: plenty,
		MaxMemoryRegions: plenty, MaxMemoryWindows: plenty,
		InboundReadPool: plenty, InboundReadsGuaranteed: true, // each queue pair has its own
	}
}

// Port implements wv.Inspector.
func (d *Device) Port() (nd.PortInfo, error) {
	return nd.PortInfo{}, fault.New(nd.NotSupported, "a software provider has no port; only the provider ibv has")
}

// CanCapRate implements wv.Inspector for a link that does not pace.
func (d *Device) CanCapRate() error {
	return fault.New(nd.NotSupported, "it has no link to pace; leave the rate at 0, or use the provider iwarp")
}

// List returns an entry like template for each interface that has some of the
// addresses that serves accepts.
func List(template nd.AdapterEntry, serves func(netip.Addr) bool) ([]nd.AdapterEntry, error) {
	interfaces, err := netif.Interfaces()
	var entries []nd.AdapterEntry
	for _, ifi := range interfaces {
		entry := template
		entry.Interface = ifi.Name
		entry.Addresses = slices.DeleteFunc(ifi.Addresses, func(a netip.Addr) bool { return !serves(a) })
		if len(entry.Addresses) > 0 {
			entries = append(entries, entry)
		}
	}
	return entries, err
}
