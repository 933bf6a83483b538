//go:build windows && !386

package ndspi

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/windows"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/ndabi"
	"github.com/netdirect-go/netdirect/nd"
)

const dllVariable = "ND_PROVIDER_DLL"

// A library is a vendor's DLL.
type library struct {
	id   ndabi.GUID // zero if the catalogue lacks it
	path string
	flaw error // why it has no path
}

// libraries returns the DLL that the variable names, or else those of the catalogue.
func libraries() ([]library, error) {
	listed, err := catalogue()
	named := strings.Trim(os.Getenv(dllVariable), " \t\r\n\"'")
	if named == "" {
		return listed, err
	}
	// A bare name must not be searched for, in folders that others may write to.
	path, err := filepath.Abs(named)
	if err != nil {
		return []library{{path: named, flaw: unusable(err, "%s is %q, which is no path", dllVariable, named)}}, nil
	}
	for _, l := range listed {
		if strings.EqualFold(l.path, path) { // Its DllGetClassObject may insist on the ID.
			return []library{l}, nil
		}
	}
	return []library{{path: path}}, nil
}

func (l library) name() string {
	if l.path == "" {
		return ""
	}
	return filepath.Base(l.path)
}

// provider returns the DLL's IND2Provider, for the caller to release.
func (l library) provider() (*object, error) {
	getClassObject, err := l.load()
	if err != nil {
		return nil, err
	}
	var created *object
	var pins runtime.Pinner
	defer pins.Unpin()
	id := l.id
	result, _, _ := syscall.SyscallN(getClassObject, pin(&pins, &id), pin(&pins, &ndabi.IIDProvider), pin(&pins, &created))
	if status := nd.Status(result); status.Failed() || created == nil {
		return nil, unusable(nil, "%s offers no IND2Provider, and answers with %v; it must implement version 2 of NetworkDirect", l.path, status)
	}
	return created, nil
}

var entryPoints sync.Map // a DLL's path → the address of its DllGetClassObject

// load returns the address of DllGetClassObject.
func (l library) load() (uintptr, error) {
	if l.flaw != nil {
		return 0, l.flaw
	}
	if entry, loaded := entryPoints.Load(l.path); loaded {
		return entry.(uintptr), nil
	}
	flags := uintptr(windows.LOAD_LIBRARY_SEARCH_SYSTEM32)
	if filepath.IsAbs(l.path) {
		flags = windows.LOAD_WITH_ALTERED_SEARCH_PATH // for the DLLs beside it
	}
	module, err := windows.LoadLibraryEx(l.path, 0, flags)
	if err != nil {
		return 0, unusable(err, "cannot load %s (%s)", l.path, l.loadRemedy(err))
	}
	entry, err := windows.GetProcAddress(module, ndabi.GetClassObjectName)
	if err != nil {
		return 0, unusable(nil, "%s is no ND2 provider, since it lacks %s", l.path, ndabi.GetClassObjectName)
	}
	entryPoints.Store(l.path, entry)
	return entry, nil
}

func (l library) loadRemedy(loadErr error) string {
	info, err := os.Stat(l.path)
	switch {
	case err != nil && l.id != ndabi.GUID{}:
		return "Winsock's catalogue names it; install the card's driver again"
	case err != nil:
		return "there is no such file; check " + dllVariable
	case info.IsDir():
		return "that is a folder; " + dllVariable + " must name the DLL itself"
	case errors.Is(loadErr, windows.ERROR_MOD_NOT_FOUND):
		return "a DLL that it needs is missing"
	}
	return "it must be a DLL for " + runtime.GOARCH
}

func unusable(cause error, format string, arguments ...any) error {
	return fault.Wrap(cause, nd.DeviceNotReady, format, arguments...)
}
