package adapter

import (
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
)

// List returns the adapters of every provider, in the order in which [Open] prefers them. It
// ignores ND_PROVIDER. Ports that cannot be used are listed too, with the reasons. If the host
// has no RDMA device, ibv has one entry that says so, as does ndspi on Windows. On Windows,
// List loads the vendors' DLLs.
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
