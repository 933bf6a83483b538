//go:build unix && !linux

package sharedmem

import "golang.org/x/sys/unix"

type mapping struct {
	unshared
	pages []byte
}

func (m *mapping) create(size int) (_ []byte, err error) {
	m.pages, err = unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	return m.pages, err
}

func (m *mapping) destroy() error { return unix.Munmap(m.pages) }
