// Package sysfs reads what Linux tells about RDMA devices without any library,
// device node or privilege. On other systems it finds no device.
package sysfs

import (
	"io/fs"
	"net/netip"
	"os"
	"path"
	"strconv"
	"strings"
)

// A Tree is a root file system, with sys and proc below it.
type Tree struct{ fs.FS }

// System is this host's tree.
var System = Tree{os.DirFS("/")}

const devicesDir = "sys/class/infiniband"

// A Transport is the protocol that a port speaks.
type Transport uint8

// The transports.
const (
	InfiniBand Transport = iota
	RoCE
	IWARP
)

// A Port is one port of an RDMA device.
type Port struct {
	Device    string
	Number    int
	Transport Transport
	GIDs      []netip.Addr // the entries in use; on InfiniBand and iWARP, the first only
}

// Ports lists the ports that can carry connections, by device name.
func (t Tree) Ports() []Port { return t.ports(true) }

// Glance is Ports that reads each GID table only up to its first gap. The kernel
// fills a table from the start, and its thousand empty entries are a file each.
func (t Tree) Glance() []Port { return t.ports(false) }

func (t Tree) ports(pastGaps bool) []Port {
	var ports []Port
	for _, device := range t.list(devicesDir) {
		for _, name := range t.list(devicesDir, device, "ports") {
			dir := path.Join(devicesDir, device, "ports", name)
			number, err := strconv.Atoi(name)
			transport, connects := transportOf(t.read(devicesDir, device, "node_type"), t.read(dir, "link_layer"))
			if err == nil && connects {
				ports = append(ports, Port{device, number, transport, t.gids(dir, transport, pastGaps)})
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

func (t Tree) gids(portDir string, transport Transport, pastGaps bool) (gids []netip.Addr) {
	inUse := func(entry string) bool {
		gid, err := netip.ParseAddr(t.read(portDir, "gids", entry))
		if err != nil || gid.IsUnspecified() {
			return false
		}
		gids = append(gids, gid)
		return true
	}
	switch {
	case transport != RoCE:
		inUse("0")
	case pastGaps:
		for _, entry := range t.list(portDir, "gids") {
			inUse(entry)
		}
	default:
		for entry := 0; inUse(strconv.Itoa(entry)); entry++ {
			continue
		}
	}
	return gids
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
