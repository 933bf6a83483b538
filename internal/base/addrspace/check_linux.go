package addrspace

import (
	"errors"
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
)

const (
	inaccessible flaw = "is mapped without access (PROT_NONE)"
	pastFile     flaw = "lies past the end of the file that it maps"
)

// A Checker checks memory. It is safe for concurrent use.
type Checker struct {
	fd int // answers queries; -1 if the kernel does not
}

// Open returns a checker, which may hold a descriptor until Close.
func Open() *Checker { return &Checker{fd: openForQueries()} }

// Close must not run beside Check.
func (c *Checker) Close() {
	if c.fd >= 0 {
		_ = unix.Close(c.fd)
		c.fd = -1
	}
}

// Check names a byte of buffer that does not allow the access, if there is one.
func (c *Checker) Check(buffer []byte, need Access) error {
	if c.fd >= 0 {
		return checkMappings(buffer, need, c.query)
	}
	// Reading the list of mappings takes as long as populating several dozen pages. So heap
	// buffers and small buffers are checked without it.
	const fewPages = 16
	if OnHeap(buffer) || len(buffer) <= fewPages*os.Getpagesize() && canPopulate() && populate(buffer, need) == 0 {
		return nil
	}
	if list, err := readList(cpu.Address(buffer), cpu.Address(buffer)+uint64(len(buffer))); err == nil {
		return checkList(buffer, need, list)
	}
	return checkWithoutProc(buffer, need)
}

// checkList refuses only a byte that fails when tried. QEMU's user mode omits
// or garbles the line of a mapping whose neighbour changes meanwhile.
func checkList(buffer []byte, need Access, l list) error {
	err := checkMappings(buffer, need, l.next)
	if bad, found := errors.AsType[badByteError](err); found && canRead(&buffer[bad.offset]) && (need != Write || canWrite(&buffer[bad.offset])) {
		return checkWithoutProc(buffer, need)
	}
	return err
}

// A mapping is a range of addresses whose pages are alike.
type mapping struct {
	start, end uint64
	allows     Access
	hasFile    bool
}

// checkMappings checks buffer against the mappings that next returns: the first one
// that ends after an address, or the zero mapping.
func checkMappings(buffer []byte, need Access, next func(address uint64) mapping) error {
	start := cpu.Address(buffer)
	for offset := 0; offset < len(buffer); {
		address := start + uint64(offset)
		m := next(address)
		switch {
		case address < m.start || address >= m.end:
			return unmapped.at(offset)
		case m.allows == 0:
			return inaccessible.at(offset)
		case need == Write && m.allows&Write == 0:
			return readOnly.at(offset)
		}
		offset = int(min(m.end-start, uint64(len(buffer))))
		if m.hasFile && !canRead(&buffer[offset-1]) { // if the file covers this byte, it covers all earlier ones
			return pastFile.at(offset - 1)
		}
	}
	return nil
}

// checkWithoutProc finds holes, and any other flaw in the first or the last page.
func checkWithoutProc(buffer []byte, need Access) error {
	if onPages(unix.SYS_MSYNC, buffer, unix.MS_ASYNC) == unix.ENOMEM { // it does nothing else
		return errors.New("some of them are not mapped")
	}
	if err := checkEnds(buffer); err != nil || need != Write {
		return err
	}
	for _, offset := range [...]int{0, len(buffer) - 1} {
		if !canWrite(&buffer[offset]) {
			return readOnly.at(offset)
		}
	}
	return nil
}

// canWrite has the kernel add zero, atomically, to the aligned word around a byte.
func canWrite(at *byte) bool {
	const wakeOpPrivate, addZero = 0x85, 1 << 28 // FUTEX_WAKE_OP_PRIVATE, FUTEX_OP(FUTEX_OP_ADD, 0, 0, 0)
	word := uintptr(cpu.Address(unsafe.Slice(at, 1))) &^ 3
	_, _, errno := unix.Syscall6(unix.SYS_FUTEX, word, wakeOpPrivate, 0, 0, word, addZero)
	return errno != unix.EFAULT
}

// Before Linux 5.14, populate fails for any memory. Under QEMU's user mode it succeeds for any.
var canPopulate = sync.OnceValue(func() bool {
	knownReadOnly := unsafe.Slice(unsafe.StringData(string(readOnly)), 1)
	return populate(knownWritable[:], Write) == 0 && populate(knownReadOnly, Write) != 0
})

var knownWritable [1]byte

// populate readies the pages of buffer for an access, without changing them.
func populate(buffer []byte, need Access) unix.Errno {
	if need == Write {
		return onPages(unix.SYS_MADVISE, buffer, unix.MADV_POPULATE_WRITE)
	}
	return onPages(unix.SYS_MADVISE, buffer, unix.MADV_POPULATE_READ)
}

// onPages makes a system call on the pages that hold buffer.
func onPages(call uintptr, buffer []byte, argument uintptr) unix.Errno {
	start := uintptr(cpu.Address(buffer))
	before := start % uintptr(os.Getpagesize())
	_, _, errno := unix.Syscall(call, start-before, before+uintptr(len(buffer)), argument)
	return errno
}
