//go:build linux

package ibv

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/nd"
)

func command(t *testing.T, line string) *exec.Cmd {
	words := strings.Fields(line)
	return exec.Command(testenv.NeedProgram(t, words[0]), words[1:]...)
}

func run(t *testing.T, line string) {
	t.Helper()
	if output, err := command(t, line).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", line, err, output)
	}
}

// It adds devices, so it runs only in the guest, which is what has a peer.
func TestADeviceThatCannotBeUsedIsListedWithTheReason(t *testing.T) {
	testenv.NeedDevices(t)
	testenv.NeedPeer(t)
	// The kernel updates a port some time after its interface has changed.
	expect := func(device string, want ...nd.ProblemKind) {
		t.Helper()
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
			entries, err := New().List()
			must(t, err)
			entries = slices.DeleteFunc(entries, func(e nd.AdapterEntry) bool { return e.Device != device })
			if len(entries) == 1 && slices.EqualFunc(entries[0].Problems, want, func(p nd.Problem, k nd.ProblemKind) bool { return p.Kind == k }) {
				return
			}
			if time.Now().After(deadline) {
				t.Fatalf("%s has the entries %+v, want one with %v", device, entries, want)
			}
		}
	}
	run(t, "ip link add spare0 type dummy")
	// Deleting an interface from under these two devices hangs Linux 6.12.
	t.Cleanup(func() {
		run(t, "ip address flush dev spare0")
		run(t, "ip link set spare0 down")
	})
	run(t, "ip link set spare0 addrgenmode none")
	run(t, "rdma link add spare_rxe type rxe netdev spare0")
	expect("spare_rxe", nd.ProblemPortDown, nd.ProblemNoAddress)
	run(t, "ip link set spare0 up")
	expect("spare_rxe", nd.ProblemNoAddress)
	run(t, "ip address add 203.0.113.1/24 dev spare0")
	expect("spare_rxe")
	run(t, "rdma link add spare_siw type siw netdev spare0")
	expect("spare_siw", nd.ProblemNoAddress) // the older device keeps the address
	expect("spare_rxe")
}
