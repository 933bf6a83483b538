package ndnet

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// childVariable tells a test that it is the child that its own run has started.
const childVariable = "NDNET_TEST_CHILD"

func isChild() bool { return os.Getenv(childVariable) != "" }

// childOf returns a command that runs t, and no other test, again.
func childOf(t *testing.T) *exec.Cmd {
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	child := exec.CommandContext(fixture.Context(t), "/proc/self/exe", "-test.v", "-test.run="+pattern)
	child.Env = append(os.Environ(), childVariable+"=1")
	return child
}

// inNewNetwork runs test in a process with a network and mounts of its own, where only
// loopback is up. The subtest's name keeps it out of the guest.
func inNewNetwork(t *testing.T, test func(*testing.T)) {
	t.Run("namespace", func(t *testing.T) {
		ip := testenv.NeedProgram(t, "ip")
		if isChild() {
			configure(t, "link set lo up")
			test(t)
			return
		}
		attributes := &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Unshareflags: syscall.CLONE_NEWNS}
		if os.Geteuid() != 0 {
			attributes.Cloneflags |= syscall.CLONE_NEWUSER
			attributes.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		}
		probe, child := exec.Command(ip, "link", "add", "type", "veth"), childOf(t)
		if probe.SysProcAttr = attributes; probe.Run() != nil {
			testenv.Skip(t, "netns")
		}
		child.SysProcAttr, child.Env = attributes, append(child.Env, "ND_TEST_DEVICES=")
		if output, err := child.CombinedOutput(); err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()) {
			t.Fatalf("%v\n%s", err, output)
		}
	})
}

// onPlainTCP runs test on an address that is neither a device's nor loopback.
func onPlainTCP(t *testing.T, test func(*testing.T, target)) {
	inNewNetwork(t, func(t *testing.T) {
		fixture.CheckLeaks(t)
		configure(t, "address add "+plainHost+"/32 dev lo")
		test(t, target{Target: fixture.Target{Address: netip.MustParseAddr(plainHost)}})
	})
}

const plainHost = "192.0.2.1"

// configure runs commands of ip.
func configure(t *testing.T, commands ...string) {
	t.Helper()
	batch := exec.Command("ip", "-batch", "-")
	batch.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	if output, err := batch.CombinedOutput(); err != nil {
		t.Fatalf("ip: %v\n%s", err, output)
	}
}

// echoInChild returns the address of an echo server in another process, which is that
// of the user nobody if unprivileged. The test calls it first: in the child it calls
// listen, and does not return.
func echoInChild(t *testing.T, unprivileged bool, listen func() net.Listener) string {
	const mark, nobody = "listening on ", 65534
	if isChild() {
		l := listen()
		fmt.Println(mark + l.Addr().String())
		go serveEcho(l)
		_, _ = io.Copy(io.Discard, os.Stdin) // until the parent is done
		os.Exit(0)
	}
	child := childOf(t)
	if child.Stderr = os.Stderr; unprivileged {
		if os.Geteuid() != 0 {
			testenv.Skip(t, "root")
		}
		child.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	input, output := created(child.StdinPipe())(t), created(child.StdoutPipe())(t)
	fixture.Must(t, child.Start())
	t.Cleanup(func() {
		input.Close()
		if err := child.Wait(); err != nil {
			t.Errorf("the server: %v", err)
		}
	})
	var said strings.Builder
	for lines := bufio.NewScanner(output); lines.Scan(); fmt.Fprintln(&said, lines.Text()) {
		if address, ok := strings.CutPrefix(lines.Text(), mark); ok {
			return address
		}
	}
	t.Fatalf("the server did not start:\n%s", &said)
	return ""
}
