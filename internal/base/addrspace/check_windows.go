package addrspace

import (
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
)

const (
	uncommitted  flaw = "is reserved but not committed"
	inaccessible flaw = "is mapped without access (PAGE_NOACCESS or PAGE_EXECUTE)"
	guardPage    flaw = "lies in a guard page (PAGE_GUARD)"
)

// The protections that allow each access.
const (
	writable = windows.PAGE_READWRITE | windows.PAGE_WRITECOPY | windows.PAGE_EXECUTE_READWRITE | windows.PAGE_EXECUTE_WRITECOPY
	readable = writable | windows.PAGE_READONLY | windows.PAGE_EXECUTE_READ
)

// A Checker checks memory. It is safe for concurrent use.
type Checker struct{}

// Open returns a checker.
func Open() *Checker { return new(Checker) }

// Close does nothing.
func (*Checker) Close() {}

// Check names a byte of buffer that does not allow the access, if there is one.
func (*Checker) Check(buffer []byte, need Access) error {
	start := uintptr(cpu.Address(buffer))
	for offset := 0; offset < len(buffer); {
		var pages windows.MemoryBasicInformation
		err := windows.VirtualQuery(start+uintptr(offset), &pages, unsafe.Sizeof(pages))
		switch {
		case err == nil && pages.State == windows.MEM_RESERVE:
			return uncommitted.at(offset)
		case err != nil || pages.State != windows.MEM_COMMIT:
			return unmapped.at(offset)
		case pages.Protect&windows.PAGE_GUARD != 0:
			return guardPage.at(offset)
		case pages.Protect&readable == 0:
			return inaccessible.at(offset)
		case need == Write && pages.Protect&writable == 0:
			return readOnly.at(offset)
		}
		offset = int(min(pages.BaseAddress+pages.RegionSize-start, uintptr(len(buffer))))
	}
	return nil
}
