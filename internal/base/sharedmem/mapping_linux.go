package sharedmem

import (
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

const readWrite = unix.PROT_READ | unix.PROT_WRITE

type mapping struct {
	pages  []byte
	fd     int // -1 without a file
	shared bool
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
	if m.pages, err = unix.Mmap(-1, 0, size, readWrite, unix.MAP_ANON|unix.MAP_PRIVATE); err != nil {
		return nil, err
	}
	if m.fd, err = NewFile("netdirect-alloc", size); err != nil {
		return m.pages, nil //nolint:nilerr // it only cannot be lent
	}
	if err = m.remap(unix.MAP_SHARED); err != nil {
		_ = m.destroy()
		return nil, err
	}
	m.shared = true
	return m.pages, nil
}

func (m *mapping) remap(sharing int) error {
	_, err := unix.MmapPtr(m.fd, 0, unsafe.Pointer(unsafe.SliceData(m.pages)), uintptr(len(m.pages)), readWrite, sharing|unix.MAP_FIXED)
	return err
}

func (m *mapping) file() (fd int, ok bool) { return m.fd, m.shared }

// makePrivate moves the memory to pages that no other process has, and loses no
// store that this one makes meanwhile: the mapping turns copy-on-write in one
// step, and then every page is made to copy.
func (m *mapping) makePrivate() {
	if !m.shared || m.remap(unix.MAP_PRIVATE|unix.MAP_NORESERVE) != nil {
		return
	}
	m.shared = false
	for at := 0; at < len(m.pages); at += os.Getpagesize() {
		atomic.AddUint32((*uint32)(unsafe.Pointer(&m.pages[at])), 0)
	}
	m.dropFile()
}

// dropFile frees the file's pages, which a peer's stale mapping would keep.
func (m *mapping) dropFile() {
	if m.fd >= 0 {
		wholePages := (len(m.pages) + os.Getpagesize() - 1) &^ (os.Getpagesize() - 1)
		_ = unix.Fallocate(m.fd, unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, 0, int64(wholePages))
		_ = unix.Close(m.fd)
		m.fd = -1
	}
}

func (m *mapping) destroy() error {
	m.dropFile()
	return unix.Munmap(m.pages)
}
