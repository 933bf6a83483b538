package inspect

import (
	"net/netip"
	"slices"
	"testing"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestMain(m *testing.M) { fixture.Main(m) }

func list(t *testing.T) []nd.AdapterEntry {
	t.Helper()
	entries, err := adapter.List()
	fixture.Must(t, err)
	return entries
}

func entryOf(t *testing.T, target fixture.Target) nd.AdapterEntry {
	t.Helper()
	entries := list(t)
	i := slices.IndexFunc(entries, func(e nd.AdapterEntry) bool {
		return e.Provider == target.Provider && slices.Contains(e.Addresses, target.Address)
	})
	if i < 0 {
		t.Fatalf("%v on %s is not in %+v", target.Address, target.Provider, entries)
	}
	return entries[i]
}

func TestEveryTargetIsListedAsWhatItOpensAs(t *testing.T) {
	fixture.Each(t, func(t *testing.T, target fixture.Target) {
		entry := entryOf(t, target)
		if !entry.Usable() || entry.Interface == "" || (entry.Port != nil) != target.IsDevice() {
			t.Errorf("the entry is %+v", entry)
		}
		a := fixture.Open(t, target).Adapter
		device, err := a.QueryDevice()
		fixture.Must(t, err)
		fixture.Equal(t, "the device", device.Name, entry.Device)
		if _, err := a.QueryPort(); !target.IsDevice() {
			fixture.Want(t, err, nd.NotSupported, "QueryPort", "no port")
		}

		fixture.Must(t, a.Close())
		_, err = a.QueryDevice()
		fixture.Want(t, err, nd.InvalidHandle)
		_, err = a.QueryPort()
		fixture.Want(t, err, nd.InvalidHandle)
		_, err = a.QueryCounters()
		fixture.Want(t, err, nd.InvalidHandle)
	})
}

func TestHardwareIsListedFirstEvenIfThereIsNone(t *testing.T) {
	first := list(t)[0]
	fixture.Equal(t, "the first provider", first.Provider, "ibv")
	if first.Device == "" && (first.Usable() || first.Problems[0].Kind != nd.ProblemNoDevice) {
		t.Errorf("the entry is %+v", first)
	}
}

func TestAnAddressThatNothingServesIsExplained(t *testing.T) {
	t.Setenv("ND_PROVIDER", "")
	const foreign = "203.0.113.77"
	working, err := adapter.QueryAddressList(0)
	fixture.Must(t, err)
	_, err = adapter.Open(netip.MustParseAddr(foreign))
	fixture.Want(t, err, nd.InvalidAddress, "Open", foreign, "ibv: ", "shm: it ", "iwarp: no network interface", "would work: ["+working[0].String())
}
