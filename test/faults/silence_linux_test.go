package faults

import (
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
	"github.com/netdirect-go/netdirect/test/internal/traffic"
)

// isolatedVariable marks a test process that has a network namespace of its own.
const isolatedVariable = "FAULTS_ISOLATED"

// isolate reports whether the process has its own network. If not, it runs the
// test in one that has.
func isolate(t *testing.T) bool {
	ip, nft := testenv.NeedProgram(t, "ip"), testenv.NeedProgram(t, "nft")
	if os.Getenv(isolatedVariable) != "" {
		run(t, exec.Command(ip, "link", "set", "lo", "up"))
		run(t, exec.Command(nft, "add table ip faults; add chain ip faults input { type filter hook input priority 0; }"))
		return true
	}
	if inNewNetwork(nft, "add table ip probe").Run() != nil {
		testenv.Skip(t, "netns")
	}
	program, err := os.Executable()
	fixture.Must(t, err)
	command := inNewNetwork(program, "-test.v", "-test.timeout=5m", "-test.run=^"+t.Name()+"$")
	command.Env = append(os.Environ(), isolatedVariable+"=1")
	if output := run(t, command); !strings.Contains(output, "--- PASS: "+t.Name()) {
		t.Fatalf("the test did not run:\n%s", output)
	}
	return false
}

func inNewNetwork(program string, args ...string) *exec.Cmd {
	command := exec.Command(program, args...)
	command.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	if os.Geteuid() != 0 {
		command.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		command.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
	}
	return command
}

func run(t *testing.T, command *exec.Cmd) string {
	t.Helper()
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", command, err, output)
	}
	return string(output)
}

// silence drops the packets from and to a port as they arrive, so that the sender
// learns nothing.
func silence(t *testing.T, address netip.AddrPort) {
	t.Helper()
	const rule = "add rule ip faults input tcp %s %d drop;"
	run(t, exec.Command("nft", fmt.Sprintf(rule+rule, "sport", address.Port(), "dport", address.Port())))
}

// Only iwarp has both a link and a keep-alive.
func TestSilentLinkTimesOut(t *testing.T) {
	t.Parallel()
	if !isolate(t) {
		return
	}
	target := fixture.Target{Provider: "iwarp", Address: netip.MustParseAddr("127.0.0.1"), Transport: fixture.SoftIWARP, CRC: true}
	for name, test := range map[string]func(*testing.T, *fixture.Node, *puppet){
		"idle":                        silentWhileIdle,
		"in mid-transfer":             silentInMidTransfer,
		"with data that cannot leave": silentBeforeAStream,
		"with the peer's window shut": silentAfterAStop,
		"before Connect":              silentBeforeConnect,
		"in mid-handshake":            silentInMidHandshake,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			node := open(t, target)
			other := bystander(t, node)
			test(t, node, startPuppet(t, target))
			other.works()
		})
	}
}

func silentWhileIdle(t *testing.T, node *fixture.Node, peer *puppet) {
	address := peer.listen(orderServe)
	f := dialFlow(t, node, address, traffic.Style{})
	woken := f.sleepers()
	silence(t, address)
	woken()
	fixture.Want(t, f.Serve(fixture.Context(t)), nd.IOTimeout) // which takes the results of the Receives
}

func silentInMidTransfer(t *testing.T, node *fixture.Node, peer *puppet) {
	address := peer.listen(orderServe)
	f := dialFlow(t, node, address, traffic.Style{Sleep: true})
	woken, outcome := f.sleepers(), f.run(f.driveForEver)
	silence(t, address)
	fixture.Want(t, outcome(), nd.IOTimeout)
	woken()
}

func wantStreamToTimeOut(t *testing.T, stream source) {
	t.Helper()
	if stream.results() == streamLength {
		t.Error("every Send succeeded")
	}
	fixture.Want(t, stream.AwaitEnd(), nd.IOTimeout, "acknowledged nothing")
}

func silentBeforeAStream(t *testing.T, node *fixture.Node, peer *puppet) {
	address := peer.listen(orderSink)
	stream := dialSource(t, node, address)
	peer.stop() // or it might give up on the handshake
	silence(t, address)
	stream.post()
	wantStreamToTimeOut(t, stream)
}

func silentAfterAStop(t *testing.T, node *fixture.Node, peer *puppet) {
	address := peer.listen(orderSink)
	stream := dialSource(t, node, address)
	peer.stop()
	stream.post()
	silence(t, address)
	wantStreamToTimeOut(t, stream)
}

func silentBeforeConnect(t *testing.T, node *fixture.Node, peer *puppet) {
	address := peer.listen(orderServe)
	silence(t, address)
	fixture.Want(t, visit(t.Context(), node, address, traffic.Style{}), nd.IOTimeout, "does not answer")
}

func silentInMidHandshake(t *testing.T, node *fixture.Node, peer *puppet) {
	address := peer.listen(orderSitOnCall)
	connect := node.NewEnd(qp.Config{}).StartConnect(fixture.Listener{Address: address}, fixture.Reads)
	peer.hear()
	silence(t, address)
	fixture.Want(t, fixture.Outcome(t, connect), nd.IOTimeout)
}
