package inspect

import (
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func eachDevice(t *testing.T, test func(*testing.T, fixture.Target)) {
	for _, address := range testenv.NeedDevices(t) {
		target := fixture.DeviceTarget(address)
		t.Run(target.Name, func(t *testing.T) { test(t, target) })
	}
}

func output(t *testing.T, program string, args ...string) string {
	t.Helper()
	text, err := exec.Command(testenv.NeedProgram(t, program), args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, text)
	}
	return string(text)
}

// devinfo is the output of ibv_devinfo -v for one port.
type devinfo struct {
	t    *testing.T
	text string
}

func (d devinfo) field(name string) string {
	d.t.Helper()
	match := regexp.MustCompile(`(?m)^\s*` + name + `:\s+(.*)$`).FindStringSubmatch(d.text)
	if match == nil {
		d.t.Fatalf("no %s in:\n%s", name, d.text)
	}
	return match[1]
}

func (d devinfo) number(name string) int {
	d.t.Helper()
	n, err := strconv.ParseInt(strings.Fields(d.field(name))[0], 0, 64)
	fixture.Must(d.t, err)
	return int(n)
}

func TestAttributesMatchIbvDevinfo(t *testing.T) {
	eachDevice(t, func(t *testing.T, target fixture.Target) {
		node := fixture.Open(t, target)
		device, err := node.Adapter.QueryDevice()
		fixture.Must(t, err)
		port, err := node.Adapter.QueryPort()
		fixture.Must(t, err)
		d := devinfo{t, output(t, "ibv_devinfo", "-v", "-d", device.Name, "-i", strconv.Itoa(port.Number))}

		info := node.Info
		for name, got := range map[string]int{
			"vendor_id": int(info.VendorId), "vendor_part_id": int(info.DeviceId), "hw_ver": int(device.HardwareVersion),
			"max_qp_rd_atom": info.MaxInboundReadLimit, "max_qp_init_rd_atom": info.MaxOutboundReadLimit, "max_res_rd_atom": device.InboundReadPool,
			"max_qp": device.MaxQueuePairs, "max_cq": device.MaxCompletionQueues, "max_srq": device.MaxSharedReceiveQueues,
			"max_mr": device.MaxMemoryRegions, "max_mw": device.MaxMemoryWindows,
			"active_mtu": port.MTU, "max_mtu": port.MaxMTU, "port_lid": int(port.LID), "sm_sl": int(port.ServiceLevel),
		} {
			fixture.Equal(t, name, got, d.number(name))
		}
		// The SDK keeps a little room for itself, and reports only what fits together.
		for name, limits := range map[string][]int{
			"max_sge": {info.MaxInitiatorSge, info.MaxReceiveSge}, "max_sge_rd": {info.MaxReadSge}, "max_msg_sz": {info.MaxTransferLength},
			"max_qp_wr": {info.MaxInitiatorQueueDepth, info.MaxReceiveQueueDepth}, "max_cqe": {info.MaxCompletionQueueDepth},
			"max_srq_wr": {info.MaxSharedReceiveQueueDepth},
		} {
			if slices.Min(limits) < 1 || slices.Max(limits) > d.number(name) {
				t.Errorf("%s is %d, and the adapter reports %v", name, d.number(name), limits)
			}
		}
		fixture.Equal(t, "InboundReadsGuaranteed", device.InboundReadsGuaranteed,
			d.number("max_res_rd_atom")/d.number("max_qp") >= d.number("max_qp_rd_atom"))
		fixture.Equal(t, "fw_ver", device.FirmwareVersion, d.field("fw_ver"))
		fixture.Equal(t, "node_guid", fmt.Sprintf("%016x", device.NodeGUID), strings.ReplaceAll(d.field("node_guid"), ":", ""))
		fixture.Equal(t, "state", "PORT_"+strings.ToUpper(port.State.String()), strings.Fields(d.field("state"))[0])
		fixture.Equal(t, "link_layer", port.LinkLayer.String(), d.field("link_layer"))
		fixture.Equal(t, "active_width", port.Width.String(), strings.Fields(d.field("active_width"))[0])
		fixture.Equal(t, "active_speed", fmt.Sprintf("%.1f", port.Speed.Gbps()), strings.Fields(d.field("active_speed"))[0])
		flags := nd.PortCapabilities(d.number("port_cap_flags"))
		fixture.Equal(t, "port_cap_flags", port.Capabilities&^nd.CapOtherLocalChanges, flags&^(1<<26))
		fixture.Equal(t, "IPBasedGIDs", port.IPBasedGIDs, flags&(1<<26) != 0)

		if target.Transport == fixture.DeviceIWARP {
			return // ibv_devinfo shows no GID for it
		}
		shown := regexp.MustCompile(`GID\[ *(\d+)\]:\s+([0-9a-f:.]+)(?:, (.*))?`).FindAllStringSubmatch(d.text, -1)
		if len(shown) != len(port.GIDs) {
			t.Fatalf("got the GIDs %v, want %q", port.GIDs, shown)
		}
		for i, gid := range port.GIDs {
			fixture.Equal(t, "a GID", fmt.Sprint(gid.Index, gid.Value), shown[i][1]+" "+netip.MustParseAddr(shown[i][2]).String())
			if !port.LinkLayer.IsInfiniBand() {
				fixture.Equal(t, "its type", gid.Type.String(), shown[i][3])
			}
		}
	})
}

func TestAttributesMatchSysfs(t *testing.T) {
	eachDevice(t, func(t *testing.T, target fixture.Target) {
		entry := entryOf(t, target)
		open, err := fixture.Open(t, target).Adapter.QueryPort()
		fixture.Must(t, err)
		read := func(file string) string {
			text, _ := os.ReadFile(fmt.Sprintf("/sys/class/infiniband/%s/ports/%d/%s", entry.Device, open.Number, file))
			return strings.TrimSpace(string(text))
		}
		for _, port := range []nd.PortInfo{*entry.Port, open} {
			files := map[string]string{
				"state":      fmt.Sprintf("%d: %s", port.State, strings.ToUpper(port.State.String())),
				"link_layer": port.LinkLayer.String(),
				"rate":       fmt.Sprintf("%g Gb/sec (%v %v)", port.Gbps(), port.Width, port.Speed),
				"cap_mask":   fmt.Sprintf("0x%08x", uint32(port.Capabilities)),
				"lid":        fmt.Sprintf("%#x", port.LID),
			}
			if target.Transport == fixture.DeviceIWARP {
				fixture.Equal(t, "the pkey and its index", []int{int(port.PKey), port.PKeyIndex}, []int{0, -1})
			} else {
				files[fmt.Sprint("pkeys/", port.PKeyIndex)] = fmt.Sprintf("0x%04x", port.PKey)
			}
			for _, gid := range port.GIDs {
				files[fmt.Sprint("gids/", gid.Index)] = gid.Value.StringExpanded()
				files[fmt.Sprint("gid_attrs/ndevs/", gid.Index)] = gid.Interface
			}
			for file, got := range files {
				fixture.Equal(t, file, got, read(file))
			}
		}
		fixture.Equal(t, "the transport is iWARP", entry.Transport == nd.TransportIWARP, target.Transport == fixture.DeviceIWARP)
		for _, node := range entry.DeviceNodes {
			_, err := os.Stat(node)
			fixture.Must(t, err)
		}
	})
}
