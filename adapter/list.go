package adapter

import (
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
)

// List returns the adapters of every provider, whatever ND_PROVIDER says, in the
// order in which [Open] prefers them. It includes each port that cannot be used,
// with the reasons. On a host without RDMA devices, ibv has one entry that says so,
// and on Windows so has ndspi. To find its adapters, List loads their vendors' DLLs.
func List() ([]nd.AdapterEntry, error) {
	var all []nd.AdapterEntry
	for _, provider := range everyProvider {
		entries, err := provider.List()
		if err != nil {
			return nil, fault.In("List", fault.About("provider "+provider.Name(), err))
		}
		all = append(all, entries...)
	}
	return all, nil
}
