package sysfs

import (
	"errors"
	"io/fs"

	"github.com/Mellanox/rdmamap"

	"github.com/netdirect-go/netdirect/nd"
)

// Counters returns a port's counters or, if its driver keeps none, those of the
// named interface. The tree must be the one that rdmamap reads.
func (t Tree) Counters(device string, port int, interfaceName string) (nd.Counters, error) {
	if _, err := fs.Stat(t, portDir(device, port)); err != nil {
		return nil, err
	}
	counters := nd.Counters{}
	// A driver may lack either set. The call for both would hide that, and drop the other.
	for _, read := range []func(string, int) ([]rdmamap.RdmaStatEntry, error){rdmamap.GetRdmaSysfsHwStats, rdmamap.GetRdmaSysfsStats} {
		entries, err := read(device, port)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, entry := range entries {
			counters[nd.Counter(entry.Name)] = entry.Value
		}
	}
	delete(counters, "lifespan") // a setting: for how many milliseconds the kernel caches the rest
	if len(counters) == 0 && interfaceName != "" {
		for _, name := range t.list(interfacesDir, interfaceName, "statistics") {
			counters[nd.Counter("netdev_"+name)] = t.number(interfacesDir, interfaceName, "statistics", name)
		}
	}
	return counters, nil
}
