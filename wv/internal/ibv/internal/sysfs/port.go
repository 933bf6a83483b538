package sysfs

import (
	"fmt"
	"iter"
	"path"
	"slices"
	"strconv"

	"github.com/netdirect-go/netdirect/nd"
)

const interfacesDir = "sys/class/net"

// A pkey's top bit says that the port is a full member of the partition.
const fullMember, defaultPKey = 0x8000, 0xffff

func portDir(device string, number int) string {
	return path.Join(devicesDir, device, "ports", strconv.Itoa(number))
}

// PCIIdentity returns the vendor and device IDs of a card, or zeros.
func (t Tree) PCIIdentity(device string) (vendor, part uint32) {
	return uint32(t.number(devicesDir, device, "device/vendor")), uint32(t.number(devicesDir, device, "device/device"))
}

// PortInfo returns the attributes of a port, for the partition of the named
// interface, which may be empty. Its capabilities are InfiniBand's, all 32.
func (t Tree) PortInfo(device string, number int, interfaceName string) nd.PortInfo {
	info := t.portInfo(device, number)
	t.setPartition(&info, device, interfaceName)
	return info
}

func (t Tree) portInfo(device string, number int) nd.PortInfo {
	dir := portDir(device, number)
	info := nd.PortInfo{
		Number:       number,
		State:        nd.PortState(t.number(dir, "state")),
		LID:          uint16(t.number(dir, "lid")),
		ServiceLevel: uint8(t.number(dir, "sm_sl")),
		Capabilities: nd.PortCapabilities(t.number(dir, "cap_mask")),
		GIDs:         slices.Collect(t.GIDTable(device, number)),
	}
	_ = info.LinkLayer.UnmarshalText([]byte(t.read(dir, "link_layer"))) // the kernel's "Unknown" stays unspecified
	info.Width, info.Speed = parseRate(t.read(dir, "rate"))
	return info
}

func (t Tree) transport(device string, number int) nd.Transport {
	transport, connects := transportOf(t.read(devicesDir, device, "node_type"), t.read(portDir(device, number), "link_layer"))
	if !connects {
		return nd.TransportNone
	}
	return [...]nd.Transport{InfiniBand: nd.TransportInfiniBand, RoCE: nd.TransportRoCE, IWARP: nd.TransportIWARP}[transport]
}

// parseRate reads "100 Gb/sec (4X EDR)". Old kernels leave out SDR.
func parseRate(text string) (width nd.LinkWidth, speed nd.LinkSpeed) {
	var gbps float64
	var rest string
	if n, _ := fmt.Sscanf(text, "%g Gb/sec (%dX%s", &gbps, &width, &rest); n < 3 {
		return 0, 0
	}
	if rest == ")" {
		return width, nd.SpeedSDR
	}
	_ = speed.UnmarshalText([]byte(rest[:len(rest)-1])) // a newer speed stays unknown
	return width, speed
}

// GIDTable yields the entries in use. It reads lazily.
func (t Tree) GIDTable(device string, number int) iter.Seq[nd.GID] {
	return func(yield func(nd.GID) bool) {
		dir, transport := portDir(device, number), t.transport(device, number)
		for index, value := range t.gidEntries(dir) {
			// On InfiniBand, an unused entry still has the subnet's prefix.
			if !value.IsValid() || transport == nd.TransportInfiniBand && [8]byte(value.AsSlice()[8:]) == [8]byte{} {
				continue
			}
			entry := strconv.Itoa(index)
			if !yield(nd.GID{
				Index: index, Value: value,
				Type:      gidType(transport, t.read(dir, "gid_attrs/types", entry)),
				Interface: t.read(dir, "gid_attrs/ndevs", entry),
			}) {
				return
			}
		}
	}
}

// gidType needs the transport, since the kernel has one name for three types.
func gidType(transport nd.Transport, name string) nd.GIDType {
	switch {
	case transport == nd.TransportInfiniBand:
		return nd.GIDInfiniBand
	case transport == nd.TransportIWARP:
		return nd.GIDIWARP
	case transport == nd.TransportRoCE && name == "IB/RoCE v1":
		return nd.GIDRoCEv1
	case name == "RoCE v2":
		return nd.GIDRoCEv2
	}
	return nd.GIDUnknown
}

// setPartition finds the pkey as the kernel's connection manager does: an IPoIB
// interface has its own, and full membership beats limited.
func (t Tree) setPartition(info *nd.PortInfo, device, interfaceName string) {
	dir := path.Join(portDir(device, info.Number), "pkeys")
	table := make([]uint16, len(t.list(dir)))
	for index := range table {
		table[index] = uint16(t.number(dir, strconv.Itoa(index)))
	}
	wanted := uint16(t.number(interfacesDir, interfaceName, "pkey"))
	if wanted == 0 && len(table) > 0 {
		wanted = defaultPKey
	}
	info.PKey, info.PKeyIndex = wanted, -1
	for _, pkey := range []uint16{wanted | fullMember, wanted &^ fullMember} {
		if index := slices.Index(table, pkey); index >= 0 {
			info.PKey, info.PKeyIndex = pkey, index
			return
		}
	}
}

// number reads a file that begins with a decimal or hexadecimal number, or returns 0.
func (t Tree) number(file ...string) (n uint64) {
	_, _ = fmt.Sscan(t.read(file...), &n)
	return n
}
