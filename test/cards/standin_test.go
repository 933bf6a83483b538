//go:build linux && cgo && !race

package cards

import (
	"flag"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// A card is how a device shows itself. Its figures are in testdata/kernel/drivers.c.
type card struct {
	driver        string
	driverID, abi int // the kernel's RDMA_DRIVER_* and the version of its commands
	vendor, part  uint32
	iwarp         bool
}

var (
	mlx5       = card{driver: "mlx5", driverID: 1, abi: 1, vendor: 0x15b3, part: 0x1017}
	mlx4       = card{driver: "mlx4", driverID: 2, abi: 4, vendor: 0x15b3, part: 0x1007}
	broadcom   = card{driver: "bnxt_re", driverID: 6, abi: 1, vendor: 0x14e4, part: 0x1750}
	intel      = card{driver: "irdma", driverID: 9, abi: 5, vendor: 0x8086, part: 0x1592}
	intelIWARP = card{driver: "irdma", driverID: 9, abi: 5, vendor: 0x8086, part: 0x1592, iwarp: true}
	mana       = card{driver: "mana", driverID: 20, abi: 1, vendor: 0x1414, part: 0xba}
	chelsio    = card{driver: "cxgb4", driverID: 4, abi: 3, vendor: 0x1425, part: 0x5401, iwarp: true}
	erdma      = card{driver: "erdma", driverID: 19, abi: 1, vendor: 0x1ded, part: 0x107f, iwarp: true}
	hisilicon  = card{driver: "hns", driverID: 12, abi: 1, vendor: 0x19e5, part: 0xa222}
	vmware     = card{driver: "vmw_pvrdma", driverID: 10, abi: 3, vendor: 0x15ad, part: 0x0820}

	everyCard = []card{mlx5, mlx4, broadcom, intel, intelIWARP, mana, chelsio, erdma, hisilicon, vmware}
)

func (c card) String() string {
	if c == intelIWARP {
		return c.driver + "-iwarp"
	}
	return c.driver
}

const (
	// parentVariable marks a test process that has a card. It holds the mount namespace of its parent.
	parentVariable = "CARDS_PARENT"
	mountNamespace = "/proc/self/ns/mnt"

	deviceFolder                   = "/sys/devices/card"
	interfaceName, hardwareAddress = "card0", "02:00:00:00:00:01"
)

var (
	must, equal = fixture.Must, fixture.Equal[int]
	target      = fixture.Target{Provider: "ibv", Address: netip.MustParseAddr("192.0.2.1")}
	scratch     string
)

func TestMain(m *testing.M) {
	err := flag.Set("test.parallel", "8") // a connection waits 2 s for the card to return its requests
	if err == nil && os.Getenv(parentVariable) == "" {
		scratch, err = os.MkdirTemp("", "cards")
		defer os.RemoveAll(scratch)
	}
	if err != nil {
		panic(err)
	}
	m.Run()
}

func open(t *testing.T, options ...adapter.Option) *fixture.Node {
	t.Helper()
	return fixture.Open(t, target, options...)
}

// onCards runs test for each card and each rdma-core, in a process of its own.
func onCards(t *testing.T, cards []card, test func(*testing.T, card)) {
	hasCard := os.Getenv(parentVariable) != ""
	if !hasCard {
		t.Parallel()
	}
	for _, c := range cards {
		for _, library := range []string{"system", "newer"} {
			if c == mana && library == "system" {
				continue // Debian 12's library has no reliable connections
			}
			t.Run(c.String()+"@"+library, func(t *testing.T) {
				if hasCard {
					c.install(t)
					test(t, c)
					return
				}
				t.Parallel()
				prefix := ""
				if library == "newer" {
					if prefix = os.Getenv("ND_TEST_RDMA_CORE"); prefix == "" {
						testenv.Skip(t, "newer-rdma-core")
					}
				}
				c.runAgain(t, prefix)
			})
		}
	}
}

var buildKernel = sync.OnceValues(func() (library string, err error) {
	library = filepath.Join(scratch, "kernel.so")
	sources, _ := filepath.Glob("testdata/kernel/*.c") // the pattern is well formed
	if output, err := exec.Command("cc", append(sources, "-shared", "-fPIC", "-Wall", "-o", library)...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the stand-in: %w\n%s", err, output)
	}
	return library, nil
})

// runAgain runs the test in new namespaces, with the stand-in preloaded.
func (c card) runAgain(t *testing.T, prefix string) {
	testenv.NeedProgram(t, "cc")
	if drivers, _ := filepath.Glob("/etc/libibverbs.d/" + c.driver + ".driver"); prefix == "" && len(drivers) == 0 {
		testenv.Skip(t, "ibverbs-providers")
	}
	namespaces := &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
	probe := exec.Command(testenv.NeedProgram(t, "ip"), "link", "add", "type", "veth")
	if probe.SysProcAttr = namespaces; probe.Run() != nil {
		testenv.Skip(t, "netns")
	}
	kernel, err := buildKernel()
	must(t, err)
	mounts, err := os.Readlink(mountNamespace)
	must(t, err)

	command := exec.Command("/proc/self/exe", "-test.v", "-test.timeout=5m", "-test.run=^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$")
	command.SysProcAttr = namespaces
	command.Env = []string{
		parentVariable + "=" + mounts, "PATH=" + os.Getenv("PATH"), "LD_PRELOAD=" + kernel,
		fmt.Sprintf("STANDIN_CARD=%s %d %d %x %x iwarp=%t", c.driver, c.driverID, c.abi, c.vendor, c.part, c.iwarp),
	}
	if prefix != "" {
		libraries := filepath.Join(prefix, "lib")
		_, err := os.Stat(filepath.Join(libraries, "libibverbs.so.1"))
		must(t, err) // or the system's would run in its place
		command.Env = append(command.Env, "LD_LIBRARY_PATH="+libraries)
	}
	output, err := command.CombinedOutput()
	if err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()) {
		t.Fatalf("%v\n%s", err, output)
	}
	t.Logf("%s", output)
}

// install gives this process the card's interface, and its files in /sys and /dev.
func (c card) install(t *testing.T) {
	if mounts, err := os.Readlink(mountNamespace); err != nil || !strings.HasPrefix(os.Getenv(parentVariable), "mnt:") || mounts == os.Getenv(parentVariable) {
		t.Fatalf("%s is set, but the process has no mounts of its own", parentVariable)
	}
	ip := exec.Command("ip", "-batch", "-")
	ip.Env = []string{}
	ip.Stdin = strings.NewReader(fmt.Sprintf(
		"link add %s address %s type veth peer name far\nlink set %[1]s up\nlink set far up\naddress add %[3]s/24 dev %[1]s\n",
		interfaceName, hardwareAddress, target.Address))
	if output, err := ip.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}

	null, err := os.Open(os.DevNull)
	must(t, err)
	defer null.Close()
	must(t, unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""))
	for _, folder := range []string{"/sys", "/dev"} {
		must(t, unix.Mount("tmpfs", folder, "tmpfs", 0, ""))
	}
	for file, text := range c.files() {
		must(t, os.MkdirAll(filepath.Dir(file), 0o755))
		must(t, os.WriteFile(file, []byte(text+"\n"), 0o666))
	}
	must(t, os.Mkdir("/sys/class/infiniband", 0o755))
	must(t, os.Symlink(deviceFolder, "/sys/class/infiniband/"+c.driver))
	must(t, unix.Mount(fmt.Sprint("/proc/self/fd/", null.Fd()), os.DevNull, "", unix.MS_BIND, ""))
}

func (c card) files() map[string]string {
	nodeType, gid, gidType := "1: CA", netip.AddrFrom16(target.Address.As16()).StringExpanded(), "RoCE v2"
	if c.iwarp {
		nodeType, gid, gidType = "4: RNIC", "0200:0000:0001:0000:0000:0000:0000:0000", "IB/RoCE v1"
	}
	const device, port = deviceFolder + "/", deviceFolder + "/ports/1/"
	return map[string]string{
		os.DevNull: "", "/dev/infiniband/uverbs0": "", "/dev/infiniband/rdma_cm": "",
		"/sys/class/infiniband_verbs/uverbs0/ibdev": c.driver,

		device + "node_type":       nodeType,
		device + "device/vendor":   fmt.Sprintf("%#04x", c.vendor),
		device + "device/device":   fmt.Sprintf("%#04x", c.part),
		device + "device/modalias": fmt.Sprintf("pci:v%08Xd%08Xsv0", c.vendor, c.part),

		port + "state":             "4: ACTIVE",
		port + "link_layer":        "Ethernet",
		port + "gids/0":            gid,
		port + "gid_attrs/types/0": gidType,
		port + "gid_attrs/ndevs/0": interfaceName,
	}
}
