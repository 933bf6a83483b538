package sysfs

import (
	"errors"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/Mellanox/rdmamap"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/netdirect-go/netdirect/nd"
)

// A host is a made-up root file system, which rdmamap reads too.
type host struct {
	Tree
	t    *testing.T
	root string
}

func newHost(t *testing.T) host {
	root := t.TempDir()
	for _, path := range []*string{
		&rdmamap.RdmaClassDir, &rdmamap.RdmaIbUcmDir, &rdmamap.RdmaUmadDir, &rdmamap.RdmaUverbsDir,
		&rdmamap.RdmaUcmDevice, &rdmamap.RdmaDeviceDir, &rdmamap.PciDevDir,
	} {
		original := *path
		*path = root + original
		t.Cleanup(func() { *path = original })
	}
	return host{Tree{os.DirFS(root)}, t, root}
}

func (h host) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

func (h host) write(dir string, files map[string]string) {
	for name, text := range files {
		file := filepath.Join(h.root, dir, name)
		h.must(os.MkdirAll(filepath.Dir(file), 0o755))
		h.must(os.WriteFile(file, []byte(text+"\n"), 0o644))
	}
}

// addCard puts a device on the PCI bus, with a link to it in its class, as the kernel does.
func (h host) addCard(name, slot, node string, files map[string]string) {
	dir := filepath.Join("sys/bus/pci/devices", slot, "infiniband", name)
	h.write(dir, files)
	h.write("sys/class/infiniband_verbs", map[string]string{node + "/ibdev": name})
	h.must(os.MkdirAll(filepath.Join(h.root, devicesDir), 0o755))
	h.must(os.Symlink(filepath.Join(h.root, dir), filepath.Join(h.root, devicesDir, name)))
}

func (h host) link(name, hardware string, ips ...string) Link {
	mac, err := net.ParseMAC(hardware)
	h.must(err)
	return Link{name, mac, parseAll(ips...)}
}

// check wants each problem's detail to contain the one given.
func (h host) check(links []Link, want []nd.AdapterEntry, options ...cmp.Option) {
	h.t.Helper()
	alike := cmp.Comparer(func(a, b nd.Problem) bool {
		return a.Kind == b.Kind && (strings.Contains(a.Detail, b.Detail) || strings.Contains(b.Detail, a.Detail)) && a.Detail != "" && b.Detail != ""
	})
	if diff := cmp.Diff(want, h.Inventory(links), append(options, alike, cmpopts.EquateComparable(netip.Addr{}))...); diff != "" {
		h.t.Errorf("(-want +got):\n%s", diff)
	}
}

// The node's GUID is neither port's, and the second port has no subnet manager.
var twoPortCard = map[string]string{
	"node_type": "1: CA", "node_guid": "0002:c903:0000:0010",

	"ports/1/state": "4: ACTIVE", "ports/1/link_layer": "InfiniBand", "ports/1/rate": "56 Gb/sec (4X FDR)",
	"ports/1/lid": "0x1a", "ports/1/sm_sl": "3", "ports/1/cap_mask": "0x04010002",
	"ports/1/gids/0": "fe80:0000:0000:0000:0002:c903:0000:0011", "ports/1/gid_attrs/types/0": "IB/RoCE v1",
	"ports/1/gids/1":  "fe80:0000:0000:0000:0000:0000:0000:0000",
	"ports/1/pkeys/0": "0x7fff", "ports/1/pkeys/1": "0x0005", "ports/1/pkeys/2": "0xffff", "ports/1/pkeys/3": "0x0000",
	"ports/1/counters/port_xmit_data": "1200",

	"ports/2/state": "2: INIT", "ports/2/link_layer": "InfiniBand", "ports/2/rate": "10 Gb/sec (4X SDR)",
	"ports/2/lid": "0xffff", "ports/2/sm_sl": "0", "ports/2/cap_mask": "0x00010000",
	"ports/2/gids/0": "fe80:0000:0000:0000:0002:c903:0000:0012", "ports/2/pkeys/0": "0xffff",
	"ports/2/counters/port_xmit_data": "7", "ports/2/hw_counters/out_of_buffer": "2", "ports/2/hw_counters/lifespan": "10",
}

func TestATwoPortInfiniBandCard(t *testing.T) {
	h := newHost(t)
	h.addCard("mlx4_0", "0000:3b:00.0", "uverbs0", twoPortCard)
	h.write("dev/infiniband", map[string]string{"uverbs0": "", "rdma_cm": ""})
	h.write(interfacesDir, map[string]string{"ib0/pkey": "0xffff", "ib0.8005/pkey": "0x8005", "ib0.8009/pkey": "0x8009", "ib1/pkey": "0xffff"})
	const ipoib = "80:00:02:08:fe:80:00:00:00:00:00:00:00:02:c9:03:00:00:00:"
	links := []Link{
		h.link("eth0", "02:00:00:00:00:01", "203.0.113.1"),
		h.link("ib0", ipoib+"11", "192.0.2.1", "2001:db8::1"),
		h.link("ib0.8005", ipoib+"11", "198.51.100.1"),
		h.link("ib0.8009", ipoib+"11", "198.51.100.129"),
		h.link("ib1", ipoib+"12"),
	}

	entry := func(name string, port nd.PortInfo, pkey uint16, index int, addresses ...string) nd.AdapterEntry {
		port.PKey, port.PKeyIndex = pkey, index
		return nd.AdapterEntry{
			Transport: nd.TransportInfiniBand, Device: "mlx4_0", Interface: name, Addresses: parseAll(addresses...), Port: &port,
			PCIAddress: "0000:3b:00.0", DeviceNodes: []string{h.root + "/dev/infiniband/rdma_cm", h.root + "/dev/infiniband/uverbs0"},
		}
	}
	first := nd.PortInfo{
		Number: 1, State: nd.PortActive, LinkLayer: nd.LinkInfiniBand, Width: 4, Speed: nd.SpeedFDR, LID: 26, ServiceLevel: 3,
		Capabilities: nd.CapSM | nd.CapCM | nd.CapOtherLocalChanges,
		GIDs:         []nd.GID{{Value: netip.MustParseAddr("fe80::2:c903:0:11"), Type: nd.GIDInfiniBand}},
	}
	second := entry("ib1", nd.PortInfo{
		Number: 2, State: nd.PortInit, LinkLayer: nd.LinkInfiniBand, Width: 4, Speed: nd.SpeedSDR, LID: 0xffff, Capabilities: nd.CapCM,
		GIDs: []nd.GID{{Value: netip.MustParseAddr("fe80::2:c903:0:12"), Type: nd.GIDInfiniBand}},
	}, 0xffff, 0)
	second.Problems = []nd.Problem{{Kind: nd.ProblemPortDown, Detail: "subnet manager"}, {Kind: nd.ProblemNoAddress, Detail: "dev ib1"}}
	h.check(links, []nd.AdapterEntry{
		entry("ib0", first, 0xffff, 2, "192.0.2.1", "2001:db8::1"),
		entry("ib0.8005", first, 0x0005, 1, "198.51.100.1"),
		entry("ib0.8009", first, 0x8009, -1, "198.51.100.129"),
		second,
	})
}

func TestAContainerThatLacksDeviceNodes(t *testing.T) {
	h := newHost(t)
	roce := func(ip string) map[string]string {
		return map[string]string{
			"node_type": "1: CA", "ports/1/state": "4: ACTIVE", "ports/1/link_layer": "Ethernet", "ports/1/pkeys/0": "0xffff",
			"ports/1/gids/0": "::ffff:" + ip, "ports/1/gid_attrs/types/0": "IB/RoCE v1", "ports/1/gid_attrs/ndevs/0": "net1",
			"ports/1/gids/1": "::",
			"ports/1/gids/2": "::ffff:" + ip, "ports/1/gid_attrs/types/2": "RoCE v2", "ports/1/gid_attrs/ndevs/2": "net1",
		}
	}
	h.addCard("mlx5_10", "0000:3b:01.2", "uverbs10", roce("192.0.2.10"))
	h.addCard("mlx5_2", "0000:3b:00.2", "uverbs2", roce("192.0.2.2"))
	h.addCard("efa_0", "0000:00:06.0", "uverbs0", map[string]string{"node_type": "7: unspecified", "ports/1/state": "4: ACTIVE"})
	h.write("dev/infiniband", map[string]string{"uverbs10": "", "rdma_cm": ""})
	links := []Link{h.link("net1", "02:00:00:00:00:01", "192.0.2.2"), h.link("net2", "02:00:00:00:00:02", "192.0.2.10")}

	want := []nd.AdapterEntry{
		{Device: "efa_0", Problems: []nd.Problem{{Kind: nd.ProblemUnsupported, Detail: "without reliable connections"}}},
		{Device: "mlx5_2", Transport: nd.TransportRoCE, Interface: "net1", Addresses: parseAll("192.0.2.2"),
			Problems: []nd.Problem{{Kind: nd.ProblemNoDeviceNode, Detail: "--device " + h.root + "/dev/infiniband/uverbs2"}}},
		{Device: "mlx5_10", Transport: nd.TransportRoCE, Interface: "net2", Addresses: parseAll("192.0.2.10")},
	}
	brief := cmpopts.IgnoreFields(nd.AdapterEntry{}, "Port", "PCIAddress", "DeviceNodes")
	h.check(links, want, brief)

	gid := netip.MustParseAddr("::ffff:192.0.2.2")
	wantGIDs := []nd.GID{{Value: gid, Type: nd.GIDRoCEv1, Interface: "net1"}, {Index: 2, Value: gid, Type: nd.GIDRoCEv2, Interface: "net1"}}
	if diff := cmp.Diff(wantGIDs, h.PortInfo("mlx5_2", 1, "net1").GIDs, cmpopts.EquateComparable(gid)); diff != "" {
		t.Errorf("GIDs (-want +got):\n%s", diff)
	}

	h.must(os.Remove(rdmamap.RdmaUcmDevice))
	noManager := nd.Problem{Kind: nd.ProblemNoDeviceNode, Detail: "rdma_cm does not exist"}
	want[1].Problems = append([]nd.Problem{noManager}, want[1].Problems...)
	want[2].Problems = []nd.Problem{noManager, {Kind: nd.ProblemNoAddress, Detail: "no interface in this network namespace"}}
	want[2].Interface, want[2].Addresses = "", nil
	h.check(links[:1], want, brief)
}

func TestCountersComeFromWhicheverSetsExist(t *testing.T) {
	h := newHost(t)
	h.addCard("mlx4_0", "0000:3b:00.0", "uverbs0", twoPortCard)
	h.write(devicesDir, map[string]string{"mlx4_0/ports/3/state": "4: ACTIVE"})
	h.write(interfacesDir, map[string]string{"ib0/statistics/tx_bytes": "90"})
	for port, want := range map[int]nd.Counters{
		1: {"port_xmit_data": 1200},
		2: {"port_xmit_data": 7, "out_of_buffer": 2},
		3: {"netdev_tx_bytes": 90},
	} {
		got, err := h.Counters("mlx4_0", port, "ib0")
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("port %d: %v (-want +got):\n%s", port, err, diff)
		}
	}
	if _, err := h.Counters("gone", 1, "ib0"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the counters of a device that is gone: %v", err)
	}
}
