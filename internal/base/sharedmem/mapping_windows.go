package sharedmem

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

type mapping struct {
	unshared
	address uintptr
}

func (m *mapping) create(size int) (_ []byte, err error) {
	m.address, err = windows.VirtualAlloc(0, uintptr(size), windows.MEM_COMMIT|windows.MEM_RESERVE, windows.PAGE_READWRITE)
	if err != nil {
		return nil, err
	}
	return unsafe.Slice((*byte)(unsafe.Add(nil, m.address)), size), nil
}

func (m *mapping) destroy() error { return windows.VirtualFree(m.address, 0, windows.MEM_RELEASE) }
