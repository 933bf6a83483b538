package addrspace

import (
	"bufio"
	"fmt"
	"os"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// This file lists the mappings as text, and since Linux 6.11 answers queries for one.
const mapsFile = "/proc/self/maps"

// procmapQuery is the start of the kernel's struct procmap_query.
type procmapQuery struct {
	size, flags, address uint64

	start, end, mappingFlags uint64
	_                        [2]uint64
	inode                    uint64
}

const (
	procmapQueryRequest = 0xc0686611 // _IOWR('f', 17, struct procmap_query)
	coveringOrNext      = 0x10
)

func query(fd int, address uint64) (mapping, unix.Errno) {
	q := procmapQuery{size: uint64(unsafe.Sizeof(procmapQuery{})), flags: coveringOrNext, address: address}
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), procmapQueryRequest, uintptr(unsafe.Pointer(&q)))
	return mapping{start: q.start, end: q.end, allows: Access(q.mappingFlags) & (Read | Write), hasFile: q.inode != 0}, errno
}

// openForQueries returns -1 unless a query works.
func openForQueries() int {
	fd, err := unix.Open(mapsFile, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1
	}
	if _, errno := query(fd, 0); errno != 0 {
		_ = unix.Close(fd)
		return -1
	}
	return fd
}

func (c *Checker) query(address uint64) mapping {
	m, _ := query(c.fd, address) // it fails above the last mapping, and m is zero then
	return m
}

// A list holds mappings in the order of their addresses.
type list []mapping

// next is for addresses that ascend.
func (l *list) next(address uint64) mapping {
	for ; len(*l) > 0; *l = (*l)[1:] {
		if m := (*l)[0]; m.end > address {
			return m
		}
	}
	return mapping{}
}

// readList returns the mappings of a range of addresses. It reads no further than it must,
// and in small steps, since the kernel's work is in writing the text.
func readList(start, end uint64) (l list, _ error) {
	fd, err := unix.Open(mapsFile, unix.O_RDONLY|unix.O_CLOEXEC, 0) // os.Open would try to poll it
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), mapsFile)
	defer file.Close()
	lines := bufio.NewScanner(file)
	lines.Buffer(make([]byte, 512), bufio.MaxScanTokenSize)
	for lines.Scan() {
		m, err := parseLine(lines.Text())
		if err != nil {
			return nil, err
		}
		if m.end > start {
			l = append(l, m)
		}
		if m.end >= end {
			break
		}
	}
	return l, lines.Err()
}

// parseLine reads "START-END PERMISSIONS OFFSET DEVICE INODE PATH".
func parseLine(line string) (m mapping, err error) {
	fields := strings.SplitN(line, " ", 6)
	if len(fields) < 5 {
		return m, fmt.Errorf("%s has the line %q", mapsFile, line)
	}
	if strings.Contains(fields[1], "r") {
		m.allows |= Read
	}
	if strings.Contains(fields[1], "w") {
		m.allows |= Write
	}
	m.hasFile = fields[4] != "0"
	start, end, _ := strings.Cut(fields[0], "-")
	if m.start, err = strconv.ParseUint(start, 16, 64); err == nil {
		m.end, err = strconv.ParseUint(end, 16, 64)
	}
	return m, err
}
