package addrspace

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/windows"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, err error, phrase string) {
	t.Helper()
	if (err == nil) != (phrase == "") || err != nil && !strings.Contains(err.Error(), phrase) {
		t.Errorf("got %v, want %q", err, phrase)
	}
}

func TestEveryPageIsChecked(t *testing.T) {
	page, check := uintptr(os.Getpagesize()), Open().Check
	start, err := windows.VirtualAlloc(0, 3*page, windows.MEM_RESERVE|windows.MEM_COMMIT, windows.PAGE_READWRITE)
	must(t, err)
	all := unsafe.Slice((*byte)(unsafe.Add(nil, start)), 3*page)
	buffer, place := all[1:len(all)-1], fmt.Sprint("offset ", page-1, " ")
	for protection, want := range map[uint32]struct{ read, write string }{
		windows.PAGE_READWRITE:                      {},
		windows.PAGE_EXECUTE_READWRITE:              {},
		windows.PAGE_READONLY:                       {"", place + "is mapped read-only"},
		windows.PAGE_EXECUTE_READ:                   {"", place + "is mapped read-only"},
		windows.PAGE_NOACCESS:                       {place + "is mapped without access", place + "is mapped without access"},
		windows.PAGE_READWRITE | windows.PAGE_GUARD: {place + "lies in a guard page", place + "lies in a guard page"},
	} {
		must(t, windows.VirtualProtect(start+page, page, protection, new(uint32)))
		expect(t, check(buffer, Read), want.read)
		expect(t, check(buffer, Write), want.write)
		expect(t, check(all[:page], Write), "")
		expect(t, check(all[2*page:], Write), "")
	}

	must(t, windows.VirtualFree(start+page, page, windows.MEM_DECOMMIT))
	expect(t, check(buffer, Read), place+"is reserved but not committed")
	must(t, windows.VirtualFree(start, 0, windows.MEM_RELEASE))
	expect(t, check(buffer, Read), "offset 0 is not mapped")
}

func TestAViewHasItsOwnRights(t *testing.T) {
	const size = 1 << 16
	section, err := windows.CreateFileMapping(windows.InvalidHandle, nil, windows.PAGE_READWRITE, 0, size, nil)
	must(t, err)
	defer windows.Close(section)
	for access, phrase := range map[uint32]string{windows.FILE_MAP_WRITE: "", windows.FILE_MAP_COPY: "", windows.FILE_MAP_READ: "read-only"} {
		start, err := windows.MapViewOfFile(section, access, 0, 0, size)
		must(t, err)
		view := unsafe.Slice((*byte)(unsafe.Add(nil, start)), size)
		expect(t, Open().Check(view, Read), "")
		expect(t, Open().Check(view, Write), phrase)
		must(t, windows.UnmapViewOfFile(start))
	}
}
