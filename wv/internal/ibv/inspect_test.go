//go:build linux

package ibv

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/sysfs"
	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/verbs"
)

// portWith returns what sysfs tells of a port that has one file.
func portWith(file, text string) nd.PortInfo {
	tree := fstest.MapFS{"sys/class/infiniband/mlx5_0/ports/1/" + file: {Data: []byte(text + "\n")}}
	return sysfs.Tree{FS: tree}.PortInfo("mlx5_0", 1, "")
}

func TestEveryCapabilityBitFromBothOrigins(t *testing.T) {
	names := [32]string(strings.Fields(`0x1 SM NOTICE TRAP OPT_IPD AUTO_MIGR SL_MAP MKEY_NVRAM
		PKEY_NVRAM LED_INFO SM_DISABLED SYS_IMAGE_GUID PKEY_SW_EXT_PORT_TRAP CABLE_INFO EXTENDED_SPEEDS CAP_MASK2
		CM SNMP_TUNNEL REINIT DEVICE_MGMT VENDOR_CLASS DR_NOTICE CAP_MASK_NOTICE BOOT_MGMT
		LINK_LATENCY CLIENT_REG OTHER_LOCAL_CHANGES LINK_SPEED_WIDTH VENDOR_SPECIFIC_MADS MULT_PKEY_TRAP MULT_FDB HIERARCHY_INFO`))
	check := func(bit int, origin string, port nd.PortInfo, want string, wantIPBased bool) {
		if port.Capabilities.String() != want || port.IPBasedGIDs != wantIPBased {
			t.Errorf("bit %d from %s gives %v and IPBasedGIDs %v, want %s and %v", bit, origin, port.Capabilities, port.IPBasedGIDs, want, wantIPBased)
		}
	}
	for bit, name := range names {
		inSysfs := portWith("cap_mask", fmt.Sprintf("0x%08x", 1<<bit))
		inVerbs := &verbs.PortAttr{Capabilities: 1 << bit}
		check(bit, "sysfs", inSysfs, name, false)
		check(bit, "both", withVerbs(inSysfs, inVerbs), name, bit == 26)
		if bit == 26 {
			check(bit, "libibverbs", withVerbs(nd.PortInfo{}, inVerbs), "0", true)
			check(bit, "sysfs, on an open port", withVerbs(inSysfs, &verbs.PortAttr{}), name, false)
		} else {
			check(bit, "libibverbs", withVerbs(nd.PortInfo{}, inVerbs), name, false)
		}
	}
}

func TestEachLinkLayerAndItsGlobalRouteHeader(t *testing.T) {
	for _, c := range []struct {
		code       uint8
		inSysfs    string
		want       nd.LinkLayer
		infiniBand bool
	}{
		{0, "Unknown", nd.LinkUnspecified, true},
		{1, "InfiniBand", nd.LinkInfiniBand, true},
		{2, "Ethernet", nd.LinkEthernet, false},
		{3, "", 3, false}, // one that does not exist yet
	} {
		if got := portWith("link_layer", c.inSysfs).LinkLayer; c.inSysfs != "" && got != c.want {
			t.Errorf("%q in sysfs is %v, want %v", c.inSysfs, got, c.want)
		}
		for _, flags := range []verbs.PortFlags{0, verbs.PortGRHRequired} {
			attr := &verbs.PortAttr{LinkLayer: c.code, Flags: flags}
			port, used := withVerbs(nd.PortInfo{}, attr), traitsOf(verbs.TransportIB, &verbs.DeviceAttr{}, attr)
			needed := !c.infiniBand || flags != 0
			if diff := cmp.Diff([]any{c.want, c.infiniBand, needed, needed},
				[]any{port.LinkLayer, port.LinkLayer.IsInfiniBand(), port.NeedsGRH(), used.needsGRH}); diff != "" {
				t.Errorf("link layer %d with flags %d (-want +got):\n%s", c.code, flags, diff)
			}
		}
	}
}

func TestEachMTUWidthAndSpeed(t *testing.T) {
	for code, want := range []int{0, 256, 512, 1024, 2048, 4096, 0} {
		if got := withVerbs(nd.PortInfo{}, &verbs.PortAttr{MTU: verbs.MTU(code)}).MTU; got != want {
			t.Errorf("MTU code %d is %d bytes, want %d", code, got, want)
		}
	}
	for text, want := range map[string]string{
		"2.5 Gb/sec (1X SDR)": "2.5 1X SDR", "10 Gb/sec (4X)": "10 4X SDR", "60 Gb/sec (12X DDR)": "60 12X DDR",
		"80 Gb/sec (8X QDR)": "80 8X QDR", "40 Gb/sec (4X FDR10)": "40 4X FDR10", "56 Gb/sec (4X FDR)": "56 4X FDR",
		"100 Gb/sec (4X EDR)": "100 4X EDR", "100 Gb/sec (2X HDR)": "100 2X HDR", "400 Gb/sec (4X NDR)": "400 4X NDR",
		"800 Gb/sec (4X XDR)": "800 4X XDR", "1600 Gb/sec (4X GDR)": "0 4X unknown", "": "0 unknown unknown",
	} {
		p := portWith("rate", text)
		if got := fmt.Sprintf("%v %v %v", p.Gbps(), p.Width, p.Speed); got != want {
			t.Errorf("%q is %q, want %q", text, got, want)
		}
	}
}

func TestInboundReadsAreGuaranteedOnlyIfThePoolCoversEveryQueuePair(t *testing.T) {
	for pool, want := range map[int32]bool{0: false, 1<<22 - 1: false, 1 << 22: true} {
		attr := &verbs.DeviceAttr{MaxQueuePairs: 1 << 18, MaxInboundReads: 16, MaxOutboundReads: 128, InboundReadPool: pool}
		if got := deviceInfoOf("", attr).InboundReadsGuaranteed; got != want {
			t.Errorf("with a pool of %d: %v, want %v", pool, got, want)
		}
	}
}
