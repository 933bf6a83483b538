package sysfs

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/Mellanox/rdmamap"
	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/nd"
)

// Inventory returns an entry for each port and each of its links, in order, with
// the problems that files can show. The tree must be the one that rdmamap reads.
func (t Tree) Inventory(links []Link) (entries []nd.AdapterEntry) {
	devices := rdmamap.GetRdmaDeviceList()
	if len(devices) == 0 {
		return nil
	}
	slices.SortFunc(devices, byNumber)
	slots := t.pciAddresses()
	for _, device := range devices {
		template := nd.AdapterEntry{Device: device, PCIAddress: slots[device], DeviceNodes: nodesOf(device)}
		for _, name := range slices.SortedFunc(slices.Values(rdmamap.GetPorts(device)), byNumber) {
			if number, err := strconv.Atoi(name); err == nil {
				entries = append(entries, t.entriesOf(template, number, links)...)
			}
		}
	}
	return entries
}

// byNumber puts mlx5_2 before mlx5_10.
func byNumber(a, b string) int {
	const digits = "0123456789"
	return cmp.Or(cmp.Compare(strings.TrimRight(a, digits), strings.TrimRight(b, digits)), len(a)-len(b), cmp.Compare(a, b))
}

func (t Tree) pciAddresses() map[string]string {
	addresses := map[string]string{}
	for _, address := range t.list("sys/bus/pci/devices") {
		for _, device := range rdmamap.GetRdmaDevicesForPcidev(address) {
			addresses[device] = address
		}
	}
	return addresses
}

// nodesOf adds the connection manager's node, which rdmamap names only if it exists.
func nodesOf(device string) []string {
	nodes := append(rdmamap.GetRdmaCharDevices(device), rdmamap.RdmaUcmDevice)
	slices.SortFunc(nodes, byNumber)
	return slices.Compact(nodes)
}

func (t Tree) entriesOf(template nd.AdapterEntry, number int, links []Link) []nd.AdapterEntry {
	port := t.portInfo(template.Device, number)
	template.Transport = t.transport(template.Device, number)
	entries := t.onLinks(template, port, links)
	for i := range entries {
		e := &entries[i]
		e.Port = new(nd.PortInfo)
		*e.Port = port
		t.setPartition(e.Port, e.Device, e.Interface)
		e.Problems = problemsOf(e)
	}
	return entries
}

// onLinks returns an entry for each link with addresses of the port, or else one
// without any.
func (t Tree) onLinks(template nd.AdapterEntry, port nd.PortInfo, links []Link) (entries []nd.AdapterEntry) {
	transport, connects := transportOf(t.read(devicesDir, template.Device, "node_type"), t.read(portDir(template.Device, port.Number), "link_layer"))
	owns := func(address Address) bool {
		return connects && slices.ContainsFunc(port.GIDs, func(gid nd.GID) bool { return transport.matches(gid.Value.As16(), address) })
	}
	for _, link := range links {
		entry := template
		entry.Interface = link.Name
		for _, ip := range link.IPs {
			if owns(Address{ip, link.Hardware}) {
				entry.Addresses = append(entry.Addresses, ip)
			}
		}
		if len(entry.Addresses) > 0 {
			entries = append(entries, entry)
		}
		// The name in a GID may be that of another namespace's interface, so it is only a hint.
		isNamed := len(link.IPs) == 0 && slices.ContainsFunc(port.GIDs, func(gid nd.GID) bool { return gid.Interface == link.Name })
		if template.Interface == "" && (isNamed || owns(Address{Hardware: link.Hardware})) {
			template.Interface = link.Name
		}
	}
	if len(entries) == 0 {
		return []nd.AdapterEntry{template}
	}
	return entries
}

func problemsOf(e *nd.AdapterEntry) (problems []nd.Problem) {
	add := func(kind nd.ProblemKind, format string, args ...any) {
		problems = append(problems, nd.Problem{Kind: kind, Detail: fmt.Sprintf(format, args...)})
	}
	if e.Transport == nd.TransportNone {
		add(nd.ProblemUnsupported, "%s is a switch, or a device without reliable connections such as EFA or usNIC; use the provider iwarp", e.Device)
		return problems
	}
	for _, trouble := range nodeTroubles(e.Device, e.DeviceNodes) {
		add(nd.ProblemNoDeviceNode, "%s", trouble)
	}
	if !e.Port.State.IsActive() {
		remedy := "bring its interface up, and check the cable"
		if e.Port.State != nd.PortDown && e.Transport == nd.TransportInfiniBand {
			remedy = "it has a link, so start a subnet manager such as opensm"
		}
		add(nd.ProblemPortDown, "port %d of %s is in the state %q; %s", e.Port.Number, e.Device, e.Port.State, remedy)
	}
	switch {
	case len(e.Addresses) > 0:
	case e.Interface != "":
		add(nd.ProblemNoAddress, "%s has no IP address; bring it up, and give it one with `ip address add ADDRESS dev %[1]s`", e.Interface)
	case e.Transport == nd.TransportInfiniBand:
		add(nd.ProblemNoAddress, "the port has no IPoIB interface in this network namespace; run `modprobe ib_ipoib`, and give the interface an address")
	default:
		add(nd.ProblemNoAddress, "the port has no interface in this network namespace; give a container the interface, or the host's network")
	}
	return problems
}

// nodeTroubles says what is wrong with the two nodes that an adapter needs.
func nodeTroubles(device string, nodes []string) (troubles []string) {
	needed := []string{rdmamap.RdmaUcmDevice}
	if i := slices.IndexFunc(nodes, func(node string) bool { return strings.HasPrefix(path.Base(node), rdmamap.RdmaUverbsFilxPrefix) }); i >= 0 {
		needed = append(needed, nodes[i])
	} else {
		troubles = append(troubles, device+" has no uverbs node; run `modprobe ib_uverbs`")
	}
	for _, node := range needed {
		switch err := unix.Access(node, unix.R_OK|unix.W_OK); {
		case errors.Is(err, unix.ENOENT):
			troubles = append(troubles, fmt.Sprintf(
				"%s does not exist; give a container `--device %[1]s`, or on a host run `modprobe -a ib_uverbs rdma_ucm`", node))
		case err != nil:
			troubles = append(troubles, fmt.Sprintf("%s: %v; let this user read and write it, as rdma-core's udev rules do", node, err))
		}
	}
	return troubles
}
