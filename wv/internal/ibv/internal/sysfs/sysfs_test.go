package sysfs

import (
	"net"
	"net/netip"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func treeOf(files map[string]string) Tree {
	tree := fstest.MapFS{}
	for name, text := range files {
		tree[name] = &fstest.MapFile{Data: []byte(text + "\n")}
	}
	return Tree{tree}
}

func link(t *testing.T, hardware string, addresses ...string) (list []Address) {
	t.Helper()
	mac, err := net.ParseMAC(hardware)
	if err != nil {
		t.Fatal(err)
	}
	for _, ip := range parseAll(addresses...) {
		list = append(list, Address{ip, mac})
	}
	return list
}

func parseAll(texts ...string) (addresses []netip.Addr) {
	for _, text := range texts {
		addresses = append(addresses, netip.MustParseAddr(text))
	}
	return addresses
}

func TestAddressesAreMatchedByGID(t *testing.T) {
	const dir = devicesDir + "/"
	tree := treeOf(map[string]string{
		dir + "mlx4_0/node_type":          "1: CA",
		dir + "mlx4_0/ports/1/link_layer": "InfiniBand",
		dir + "mlx4_0/ports/1/gids/0":     "fe80:0000:0000:0000:0002:c903:0000:0001",
		dir + "mlx4_0/ports/2/link_layer": "Ethernet",
		dir + "mlx4_0/ports/2/gids/0":     "fe80:0000:0000:0000:0000:00ff:fe00:0002",
		dir + "mlx4_0/ports/2/gids/1":     "0000:0000:0000:0000:0000:0000:0000:0000",
		dir + "mlx4_0/ports/2/gids/2":     "0000:0000:0000:0000:0000:ffff:c000:0202",
		dir + "siw0/node_type":            "4: RNIC",
		dir + "siw0/ports/1/link_layer":   "Ethernet",
		dir + "siw0/ports/1/gids/0":       "0200:0000:0003:0000:0000:0000:0000:0000",
		dir + "efa0/node_type":            "7: unspecified",
		dir + "efa0/ports/1/gids/0":       "0000:0000:0000:0000:0000:ffff:c000:0204",
	})
	got := Owned(tree.Ports(), slices.Concat(
		link(t, "80:00:02:08:fe:80:00:00:00:00:00:00:00:02:c9:03:00:00:00:01", "192.0.2.1"),
		link(t, "80:00:02:08:fe:80:00:00:00:00:00:00:00:02:c9:03:00:00:00:09", "192.0.2.9"),
		link(t, "02:00:00:00:00:02", "192.0.2.2", "192.0.2.22", "fe80::ff:fe00:2%eth2"),
		link(t, "02:00:00:00:00:03", "192.0.2.3", "2001:db8::3"),
		link(t, "02:00:00:00:00:04", "192.0.2.4"),
	))
	want := parseAll("192.0.2.1", "192.0.2.2", "fe80::ff:fe00:2%eth2", "192.0.2.3", "2001:db8::3")
	if diff := cmp.Diff(want, got, cmpopts.EquateComparable(netip.Addr{})); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestVectorsAreFoundByTheirInterruptsNames(t *testing.T) {
	const irqs = devicesDir + "/mlx5_0/device/msi_irqs/"
	tree := treeOf(map[string]string{
		irqs + "40": "msix", irqs + "41": "msix", irqs + "42": "msix",
		"sys/kernel/irq/40/actions":           "mlx5_async0@pci:0000:3b:00.0",
		"proc/irq/40/smp_affinity_list":       "0-7",
		"sys/kernel/irq/41/actions":           "mlx5_comp0@pci:0000:3b:00.0",
		"proc/irq/41/smp_affinity_list":       "0-7",
		"proc/irq/41/effective_affinity_list": "5",
		"sys/kernel/irq/42/actions":           "mlx5_comp11@pci:0000:3b:00.0",
		"proc/irq/42/smp_affinity_list":       "1-3,8",
	})
	if diff := cmp.Diff(map[int][]int{0: {5}, 11: {1, 2, 3, 8}}, tree.VectorProcessors("mlx5_0")); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestPinnedBytes(t *testing.T) {
	tree := treeOf(map[string]string{"proc/self/status": "VmLck:\t       4 kB\nVmPin:\t      12 kB\nVmHWM:\t 900 kB"})
	if got := tree.PinnedBytes(); got != 12<<10 {
		t.Errorf("got %d", got)
	}
}
