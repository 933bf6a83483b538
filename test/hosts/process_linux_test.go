package hosts

import (
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// aloneVariable marks a process that runs one test.
const aloneVariable = "HOSTS_ALONE"

// alone reports whether the test has a process to itself. If not, it runs it in
// one that has the further variables.
func alone(t *testing.T, variables ...string) bool {
	if os.Getenv(aloneVariable) != "" {
		return true
	}
	command := exec.Command("/proc/self/exe", "-test.v", "-test.timeout=3m", "-test.run=^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$")
	command.Env = append(append(os.Environ(), aloneVariable+"=1"), variables...)
	if output := run(t, command); !strings.Contains(output, "--- PASS: "+t.Name()) {
		t.Fatalf("the test did not run:\n%s", output)
	}
	return false
}

// eachGuestDevice runs test on the IPv4 address of each of the test guest's devices.
func eachGuestDevice(t *testing.T, test func(*testing.T, fixture.Target)) {
	testenv.NeedPeer(t)
	for _, address := range testenv.NeedDevices(t) {
		if target := fixture.DeviceTarget(address); address.Is4() {
			t.Run(target.Name, func(t *testing.T) { test(t, target) })
		}
	}
}

// onManyThreads runs work several times, one after another, and each on a thread of its own.
func onManyThreads(work func()) {
	const threads = 4
	var occupied, done sync.WaitGroup
	var turn sync.Mutex
	occupied.Add(threads)
	for range threads {
		done.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			occupied.Done()
			occupied.Wait()
			turn.Lock()
			defer turn.Unlock()
			work()
		})
	}
	done.Wait()
}

// Each thread that exists during such a call gets credentials of its own, and the
// kernel takes commands only from those with which a node was opened.
func TestDeviceServesAProcessThatChangesItsUser(t *testing.T) {
	const nobody = 65534
	eachGuestDevice(t, func(t *testing.T, target fixture.Target) {
		use := func(t *testing.T, node *fixture.Node, listener fixture.Listener) {
			onManyThreads(func() {
				client, server := node.NewEnd(qp.Config{}), node.NewEnd(qp.Config{})
				fixture.Finish(client, server, fixture.Request(client, server, listener, cm.Params{}), cm.Params{})
				fixture.Ping(client, server)
				fixture.Ping(server, client)
				must(t, client.Connector.Disconnect(fixture.Context(t)))
				want(t, server.AwaitEnd(), nd.ConnectionDisconnected)
			})
		}
		t.Run("first", func(t *testing.T) {
			if !alone(t) {
				return
			}
			onManyThreads(func() {})
			must(t, syscall.Setuid(nobody))
			node := fixture.Open(t, target)
			use(t, node, node.Listen(0))
			want(t, node.NewListener().Bind(netip.AddrPortFrom(target.Address, 80)), nd.AccessViolation, "privilege")
		})
		t.Run("later", func(t *testing.T) {
			if !alone(t) {
				return
			}
			node := fixture.Open(t, target)
			privileged := listen(t, node, target.Address, 80)
			client, server := fixture.Pair(t, target, qp.Config{})
			must(t, syscall.Setgid(nobody))
			// This request is the first that the listener's adapter notices of the change.
			privileged.serves(t, client.Node, target.Address.String())
			must(t, syscall.Setuid(nobody))
			fixture.Ping(client, server)
			must(t, server.Connector.Disconnect(fixture.Context(t)))
			want(t, client.AwaitEnd(), nd.ConnectionDisconnected)
			use(t, node, fixture.Listener{Listener: privileged.listener, Address: netip.AddrPortFrom(target.Address, 80)})
		})
	})
}

func TestDeviceRegistersPartsOfHugePagesWithForkProtection(t *testing.T) {
	const hugePage, pool = 2 << 20, "/proc/sys/vm/nr_hugepages"
	eachGuestDevice(t, func(t *testing.T, target fixture.Target) {
		if !alone(t, "RDMAV_FORK_SAFE=1") {
			return
		}
		must(t, os.WriteFile(pool, []byte("2"), 0))
		t.Cleanup(func() { must(t, os.WriteFile(pool, []byte("0"), 0)) })
		pages, err := unix.Mmap(-1, 0, 2*hugePage, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_HUGETLB)
		must(t, err)
		t.Cleanup(func() { must(t, unix.Munmap(pages)) })
		copy(pages, fixture.Pattern(1, 5000))

		client, server := fixture.Pair(t, target, qp.Config{})
		source, across := client.Register(pages[100:5000], 0), server.Register(pages[hugePage-1000:][:4900], fixture.AllRights)
		must(t, server.Receive(nil, across.All()))
		must(t, client.Send(nil, source.All(), 0))
		server.Expect(fixture.Received(nil, 4900))
		client.Expect(fixture.Sent(nil))
		fixture.SameBytes(t, "the message", across.Bytes, source.Bytes)

		protected := func() (count int) {
			text, err := os.ReadFile("/proc/self/smaps")
			must(t, err)
			for line := range strings.Lines(string(text)) {
				if strings.HasPrefix(line, "VmFlags:") && strings.Contains(line, " ht") && strings.Contains(line, " dc") {
					count++
				}
			}
			return count
		}
		must(t, across.Region.Deregister())
		fixture.Equal(t, "whether a child is denied the huge pages in use", protected() > 0, true)
		must(t, source.Region.Deregister())
		fixture.Equal(t, "the huge mappings that a child is still denied", protected(), 0)
	})
}
