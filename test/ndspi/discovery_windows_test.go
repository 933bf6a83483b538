package ndspi

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestOnlyItsNameChoosesIt(t *testing.T) {
	target := dllTarget(t)
	for variable, provider := range map[string]string{"": "iwarp", "ndspi": "ndspi", ` "NDSPI" `: "ndspi"} { //nolint:gocritic // as cmd.exe passes it on
		t.Setenv("ND_PROVIDER", variable)
		a, err := adapter.Open(target.Address)
		must(t, err)
		fixture.Equal(t, "the provider for "+variable, a.Provider(), provider)
		must(t, a.Close())
	}
}

func TestThePathMayBeQuotedOrRelative(t *testing.T) {
	target, path := dllTarget(t), os.Getenv("ND_PROVIDER_DLL")
	t.Chdir(filepath.Dir(path))
	for _, typed := range []string{`"` + path + `" `, filepath.ToSlash(path), filepath.Base(path)} {
		t.Setenv("ND_PROVIDER_DLL", typed)
		must(t, fixture.Open(t, target).Adapter.Close())
	}
}

func TestAWrongPathIsExplained(t *testing.T) {
	target, folder := dllTarget(t), filepath.Join(os.Getenv("SystemRoot"), "System32")
	text := filepath.Join(folder, "..", "win.ini")
	for path, cause := range map[string]string{
		filepath.Join(folder, "absent.dll"):  "no such file",
		folder:                               "that is a folder",
		text:                                 "must be a DLL for",
		filepath.Join(folder, "version.dll"): "lacks DllGetClassObject",
	} {
		t.Setenv("ND_PROVIDER_DLL", path)
		_, err := adapter.Open(target.Address, target.Options()...)
		want(t, err, nd.DeviceNotReady, path, cause)
		if entries := listed(t); len(entries) != 1 || entries[0].Usable() || !strings.Contains(entries[0].Problems[0].Detail, cause) {
			t.Errorf("for %s, List has %+v, and should say %q", path, entries, cause)
		}
	}
}

func listed(t *testing.T) []nd.AdapterEntry {
	t.Helper()
	entries, err := adapter.List()
	must(t, err)
	return slices.DeleteFunc(entries, func(e nd.AdapterEntry) bool { return e.Provider != "ndspi" })
}

func TestListHasTheVendorsAdapters(t *testing.T) {
	target, entries := dllTarget(t), listed(t)
	if !slices.ContainsFunc(entries, func(e nd.AdapterEntry) bool {
		return e.Usable() && e.Device == filepath.Base(os.Getenv("ND_PROVIDER_DLL")) && e.Interface != "" && slices.Contains(e.Addresses, target.Address)
	}) {
		t.Errorf("List has no usable entry for %v: %+v", target.Address, entries)
	}
}

// Under Wine this reads a real catalogue, which has only TCP and its like.
func TestAHostWithoutAVendorIsToldWhatToDo(t *testing.T) {
	target := dllTarget(t)
	t.Setenv("ND_PROVIDER_DLL", "")
	if entries := listed(t); entries[0].Device != "" {
		return // This host has a vendor.
	}
	_, err := adapter.Open(target.Address, target.Options()...)
	want(t, err, nd.InvalidAddress, "catalogue has no ND2 provider", "ND_PROVIDER_DLL")
}
