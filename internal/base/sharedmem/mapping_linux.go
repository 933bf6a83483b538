package sharedmem

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

const readWrite = unix.PROT_READ | unix.PROT_WRITE

var pageSize = os.Getpagesize()

type mapping struct {
	pages []byte
	fd    int // -1 without a file
}

// NewFile returns an anonymous file of size bytes. Its size is sealed, so that
// no process that maps it can be made to fault.
func NewFile(name string, size int) (fd int, err error) {
	if fd, err = unix.MemfdCreate(name, unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING); err != nil {
		return -1, err
	}
	if err = unix.Ftruncate(fd, int64(size)); err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK|unix.F_SEAL_GROW|unix.F_SEAL_SEAL)
	}
	if err != nil {
		_ = unix.Close(fd)
		return -1, err
	}
	return fd, nil
}

// IsSafeToMap reports whether a peer's file is like one from NewFile, with at
// least size bytes.
func IsSafeToMap(fd, size int) bool {
	var stat unix.Stat_t
	var fs unix.Statfs_t
	seals, err := unix.FcntlInt(uintptr(fd), unix.F_GET_SEALS, 0)
	return err == nil && seals&unix.F_SEAL_SHRINK != 0 &&
		unix.Fstatfs(fd, &fs) == nil && fs.Type == unix.TMPFS_MAGIC && // huge pages can run out, and fault
		unix.Fstat(fd, &stat) == nil && stat.Size >= int64(size)
}

// create maps private memory first, which has the kernel refuse a size that it
// could never back, and serves if there is no descriptor to spare.
func (m *mapping) create(size int) (_ []byte, err error) {
	if m.pages, err = mapAligned(size); err != nil {
		return nil, err
	}
	if m.fd, err = openBlockFile(size); err != nil {
		return m.pages, nil //nolint:nilerr // it only cannot be lent
	}
	if err = m.remap(m.whole(), unix.MAP_SHARED); err != nil {
		_ = m.destroy()
		return nil, err
	}
	return m.pages, nil
}

// whole returns all pages, the last one in full.
func (m *mapping) whole() Extent { return Extent{0, len(m.pages)}.wholePages() }

func (e Extent) wholePages() Extent {
	return Extent{e.Start &^ (pageSize - 1), (e.End + pageSize - 1) &^ (pageSize - 1)}
}

// remap replaces pages with the file's, in one step.
func (m *mapping) remap(e Extent, flags int) error {
	_, err := unix.MmapPtr(m.fd, int64(e.Start), unsafe.Pointer(&m.pages[e.Start]), uintptr(e.size()), readWrite, flags|unix.MAP_FIXED)
	return err
}

func (m *mapping) file() (fd int, ok bool) { return m.fd, m.fd >= 0 }

// discard frees pages of the file, which a peer's stale mapping would keep.
func (m *mapping) discard(e Extent) {
	_ = unix.Fallocate(m.fd, unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, int64(e.Start), int64(e.size()))
}

func (m *mapping) destroy() error {
	if m.fd >= 0 {
		m.discard(m.whole())
		closeBlockFile(m.fd)
	}
	return unmap(m.pages)
}
