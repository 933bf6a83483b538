// Package sysfs reads what Linux tells about RDMA devices without any library,
// device node or privilege. On other systems it finds no device.
package sysfs

import (
	"errors"
	"io/fs"
	"iter"
	"net/netip"
	"os"
	"path"
	"strconv"
	"strings"
	"syscall"
)

// A Tree is a root file system, with sys and proc below it.
type Tree struct{ fs.FS }

// System is this host's tree.
var System = Tree{rootFS{}}

// A rootFS is os.DirFS("/") that keeps its files from Go's poller. Those of sysfs can be
// polled, so each would be added to it, wake it and be removed, at the cost of a read.
type rootFS struct{}

func (rootFS) Open(name string) (fs.File, error) {
	name = "/" + name
	fd, err := syscall.Open(name, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return os.NewFile(uintptr(fd), name), nil
}

const devicesDir = "sys/class/infiniband"

// A Transport is the protocol that a port speaks.
type Transport uint8

// The transports. The one with long GID tables comes last.
const (
	InfiniBand Transport = iota
	IWARP
	RoCE
)

// A Port is one port of an RDMA device.
type Port struct {
	Device    string
	Number    int
	Transport Transport
	GIDs      iter.Seq[[16]byte] // the entries in use; on InfiniBand and iWARP, the first only
}

// Ports lists the ports that can carry connections, by device name.
func (t Tree) Ports() []Port {
	var ports []Port
	for _, device := range t.list(devicesDir) {
		for _, name := range t.list(devicesDir, device, "ports") {
			dir := path.Join(devicesDir, device, "ports", name)
			number, err := strconv.Atoi(name)
			transport, connects := transportOf(t.read(devicesDir, device, "node_type"), t.read(dir, "link_layer"))
			if err == nil && connects {
				ports = append(ports, Port{device, number, transport, t.gids(dir, transport)})
			}
		}
	}
	return ports
}

// transportOf reports false for switches and for devices without reliable
// connections, such as usNIC and EFA.
func transportOf(nodeType, linkLayer string) (_ Transport, connects bool) {
	switch {
	case strings.HasSuffix(nodeType, ": RNIC"):
		return IWARP, true
	case !strings.HasSuffix(nodeType, ": CA"):
		return 0, false
	case linkLayer == "Ethernet":
		return RoCE, true
	}
	return InfiniBand, true
}

func (t Tree) gids(portDir string, transport Transport) iter.Seq[[16]byte] {
	return func(yield func([16]byte) bool) {
		for _, gid := range t.gidEntries(portDir) {
			if gid.IsValid() && !yield(gid.As16()) || transport != RoCE {
				return
			}
		}
	}
}

// gidEntries yields each entry of a GID table by its index, an empty one as the zero value.
// It reads lazily, since a RoCE table has up to 1024 entries, a file each.
func (t Tree) gidEntries(portDir string) iter.Seq2[int, netip.Addr] {
	return func(yield func(int, netip.Addr) bool) {
		for i := 0; ; i++ {
			text, err := fs.ReadFile(t, path.Join(portDir, "gids", strconv.Itoa(i)))
			if err != nil && !errors.Is(err, syscall.EINVAL) { // which older kernels say of an unused entry
				return
			}
			gid, err := netip.ParseAddr(strings.TrimSpace(string(text)))
			if err != nil || gid.IsUnspecified() {
				gid = netip.Addr{}
			}
			if !yield(i, gid) {
				return
			}
		}
	}
}

// list and read take what is missing for empty: devices come and go, and unused
// attributes fail to read.
func (t Tree) list(dir ...string) []string {
	entries, _ := fs.ReadDir(t, path.Join(dir...))
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names
}

func (t Tree) read(file ...string) string {
	text, _ := fs.ReadFile(t, path.Join(file...))
	return strings.TrimSpace(string(text))
}
