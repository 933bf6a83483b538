package conformance

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/nd"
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

		// A cache whose own limit is higher makes room.
		cache := newCache(t, fixture.Open(t, fixture.DeviceTarget(address)), 0)
		for range 4 {
			isHit(t, cache, make([]byte, 3*limit/8), 0)
		}
		fixture.Equal(t, "the evictions", cache.Stats().Evictions, 2)
		must(t, cache.Close())
	}
}
