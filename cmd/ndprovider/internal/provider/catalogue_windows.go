package provider

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/netdirect-go/netdirect/internal/ndabi"
	"github.com/netdirect-go/netdirect/nd"
)

// providerID names the DLL in Winsock's catalogue. It never changes, so that each
// release replaces the entries of an earlier one.
var providerID = ndabi.GUID{Data1: 0xa2489e7b, Data2: 0x6687, Data3: 0x470e, Data4: [8]byte{0x86, 0xb1, 0x76, 0xd1, 0x33, 0x52, 0xdb, 0x03}}

const catalogueName = "NetworkDirect over TCP (netdirect-go)"

var (
	winsock              = windows.NewLazySystemDLL("ws2_32.dll")
	wscInstallProvider   = winsock.NewProc("WSCInstallProvider")
	wscDeinstallProvider = winsock.NewProc("WSCDeinstallProvider")
)

// Install enters this DLL in Winsock's catalogue, under its present path.
func Install() nd.Status {
	return changeCatalogue(func() error {
		path, err := modulePath()
		if err != nil {
			return err
		}
		_ = deinstall() // It fails if there is no earlier entry, and the next call reports any other cause.
		entries := ndabi.CatalogueEntries(providerID, catalogueName)
		var errno int32
		result, _, _ := wscInstallProvider.Call(uintptr(unsafe.Pointer(&providerID)), uintptr(unsafe.Pointer(path)),
			uintptr(unsafe.Pointer(&entries[0])), uintptr(len(entries)), uintptr(unsafe.Pointer(&errno)))
		return winsockError(result, errno)
	})
}

// Uninstall takes this DLL out of Winsock's catalogue.
func Uninstall() nd.Status { return changeCatalogue(deinstall) }

func deinstall() error {
	var errno int32
	result, _, _ := wscDeinstallProvider.Call(uintptr(unsafe.Pointer(&providerID)), uintptr(unsafe.Pointer(&errno)))
	return winsockError(result, errno)
}

func winsockError(result uintptr, errno int32) error {
	if int32(result) == 0 {
		return nil
	}
	return windows.Errno(errno)
}

// changeCatalogue returns the outcome of change as the HRESULT that regsvr32 shows.
func changeCatalogue(change func() error) nd.Status {
	return enter(func() error {
		err := change()
		var errno windows.Errno
		if !errors.As(err, &errno) {
			return err
		}
		if !windows.GetCurrentProcessToken().IsElevated() {
			errno = windows.ERROR_ACCESS_DENIED // Winsock says only that it cannot recover.
		}
		const win32Failure = 0x80070000
		return &nd.Error{Op: "changing Winsock's catalogue", Status: win32Failure | nd.Status(errno), Err: err}
	})
}

// modulePath returns the path of the file that this code came from.
func modulePath() (*uint16, error) {
	const flags = windows.GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | windows.GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT
	var module windows.Handle
	if err := windows.GetModuleHandleEx(flags, (*uint16)(unsafe.Pointer(&providerID)), &module); err != nil {
		return nil, err
	}
	path := make([]uint16, windows.MAX_PATH) // all that the catalogue holds
	length, err := windows.GetModuleFileName(module, &path[0], windows.MAX_PATH)
	if length == windows.MAX_PATH {
		return nil, windows.ERROR_FILENAME_EXCED_RANGE
	}
	return &path[0], err
}
