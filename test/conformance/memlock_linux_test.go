package conformance

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// The limit binds only a process without privileges, so the test runs itself again.
func TestRegistrationBeyondTheLockedMemoryLimitNamesTheRemedy(t *testing.T) {
	const inChild, nobody, limit = "ND_TEST_UNPRIVILEGED", 65534, mib
	devices := testenv.NeedDevices(t)
	if os.Getenv(inChild) == "" {
		child := exec.Command("/proc/self/exe", "-test.v", "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), inChild+"=1")
		if os.Getuid() == 0 {
			child.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		}
		if output, err := child.CombinedOutput(); err != nil || !strings.Contains(string(output), "--- PASS") {
			t.Fatalf("%v\n%s", err, output)
		}
		return
	}
	must(t, unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unix.Rlimit{Cur: limit, Max: limit}))
	for _, address := range devices {
		region := fixture.Open(t, fixture.DeviceTarget(address)).NewRegion()
		want(t, region.Register(make([]byte, 3*limit), 0), nd.InsufficientResources, "3145728", "1048576", "ulimit -l")
		must(t, region.Register(make([]byte, limit/4), 0))
		must(t, region.Close())
		checkCachesGiveWay(t, fixture.DeviceTarget(address), limit)
	}
}

// checkCachesGiveWay fills caches whose own limits are above that on locked memory.
func checkCachesGiveWay(t *testing.T, target fixture.Target, limit int) {
	client, server := fixture.Pair(t, target, qp.Config{})
	defer client.Adapter.Close()
	defer server.Adapter.Close()
	caches := []*mr.Cache{newCache(t, client.Node, 0), newCache(t, server.Node, 0)}
	fill := func() {
		for i := range 40 {
			isHit(t, caches[i%2], make([]byte, limit/16), 0)
		}
		fixture.Equal(t, "the bytes kept", caches[0].Stats().Bytes+caches[1].Stats().Bytes, limit/2)
	}

	fill()
	granted := server.Zeros(limit / 8) // On siw a window is a registration too.
	bind(t, server, granted, 0, len(granted.Bytes), nd.OpAllowRead)
	must(t, granted.Region.Close())

	must(t, client.Register(make([]byte, 3*limit/4), 0).Region.Close())
	fill()
	isHit(t, caches[0], make([]byte, 7*limit/8), 0)
}
