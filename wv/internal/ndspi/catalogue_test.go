//go:build windows && !386

package ndspi

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/windows"

	"github.com/netdirect-go/netdirect/internal/ndabi"
)

// Wine's catalogue takes no entries, so these are added to what it lists.
func TestTheCatalogueYieldsEachProviderOnce(t *testing.T) {
	system, err := protocols()
	if err != nil || len(system) == 0 {
		t.Fatalf("the catalogue has %d entries: %v", len(system), err)
	}
	system = slices.DeleteFunc(system, func(entry windows.WSAProtocolInfo) bool { return ndabi.IsProvider(&entry) })
	sound, broken := ndabi.GUID{Data1: 1}, ndabi.GUID{Data1: 2}
	t.Setenv("VENDOR", `C:\vendor`)
	entries := slices.Concat(system, ndabi.CatalogueEntries(broken, "Broken"), ndabi.CatalogueEntries(sound, "Sound"))
	found := librariesAmong(entries, func(id ndabi.GUID) (string, error) {
		if id == sound {
			return `%VENDOR%\nd.dll`, nil
		}
		return "", windows.WSAEINVAL
	})
	if len(found) != 2 || found[1] != (library{id: sound, path: `C:\vendor\nd.dll`}) {
		t.Fatalf("found %+v", found)
	}
	if _, err := found[0].provider(); err == nil || !strings.Contains(err.Error(), `no path for the ND2 provider "Broken"`) {
		t.Errorf("the entry without a path gives %v", err)
	}
}
