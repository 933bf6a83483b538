//go:build windows && !386

package ndspi

import (
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/ndabi"
)

var (
	winsock            = windows.NewLazySystemDLL("ws2_32.dll")
	wscEnumProtocols   = winsock.NewProc("WSCEnumProtocols")
	wscGetProviderPath = winsock.NewProc("WSCGetProviderPath")
)

// catalogue returns the ND2 providers that Winsock knows.
func catalogue() ([]library, error) {
	entries, err := protocols()
	if err != nil {
		return nil, fault.System(err, "cannot read Winsock's catalogue")
	}
	return librariesAmong(entries, providerPath), nil
}

// librariesAmong returns each ND2 provider once, although it has an entry for each address family.
func librariesAmong(entries []windows.WSAProtocolInfo, pathOf func(ndabi.GUID) (string, error)) (found []library) {
	for i := range entries {
		id := ndabi.GUID(entries[i].ProviderId)
		if !ndabi.IsProvider(&entries[i]) || slices.ContainsFunc(found, func(l library) bool { return l.id == id }) {
			continue
		}
		path, err := pathOf(id)
		if err == nil {
			path, err = registry.ExpandString(path)
		}
		if err != nil {
			err = unusable(err, "Winsock has no path for the ND2 provider %q; install the card's driver again",
				windows.UTF16ToString(entries[i].ProtocolName[:]))
		}
		found = append(found, library{id: id, path: path, flaw: err})
	}
	return found
}

// protocols returns all of the catalogue. WSAEnumProtocols would leave out what is hidden.
func protocols() ([]windows.WSAProtocolInfo, error) {
	const entrySize = uint32(unsafe.Sizeof(windows.WSAProtocolInfo{}))
	var pins runtime.Pinner
	defer pins.Unpin()
	var errno int32
	for size := entrySize; ; {
		entries := make([]windows.WSAProtocolInfo, (size+entrySize-1)/entrySize)
		offered := uint32(len(entries)) * entrySize
		size = offered
		count, _, _ := wscEnumProtocols.Call(0, pinSlice(&pins, entries), pin(&pins, &size), pin(&pins, &errno))
		if int32(count) >= 0 {
			return entries[:int32(count)], nil
		}
		if err := windows.Errno(errno); err != windows.WSAENOBUFS || size <= offered {
			return nil, err
		}
	}
}

// providerPath returns a path that may name environment variables.
func providerPath(id ndabi.GUID) (string, error) {
	var pins runtime.Pinner
	defer pins.Unpin()
	path := make([]uint16, windows.MAX_PATH+1)
	length, errno := int32(len(path)), int32(0)
	result, _, _ := wscGetProviderPath.Call(pin(&pins, &id), pinSlice(&pins, path), pin(&pins, &length), pin(&pins, &errno))
	if int32(result) != 0 {
		return "", windows.Errno(errno)
	}
	return windows.UTF16ToString(path), nil
}
