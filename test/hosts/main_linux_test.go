package hosts

import (
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestMain(m *testing.M) {
	if role := os.Getenv(roleVariable); role != "" {
		playRole(role)
		return
	}
	if os.Getenv(aloneVariable) != "" {
		os.Exit(m.Run()) // without the calls of the SDK that fixture.Main begins with
	}
	fixture.Main(m)
}

var (
	must, want = fixture.Must, fixture.Want
	addr       = netip.MustParseAddr
	any4, any6 = netip.IPv4Unspecified(), netip.IPv6Unspecified()

	softProviders = []string{"shm", "iwarp"}
)

// isolatedVariable marks a test process that has a network namespace of its own.
const isolatedVariable = "HOSTS_ISOLATED"

// isolate reports whether the process has its own network, with loopback up. If not,
// it runs the test in one that has.
func isolate(t *testing.T) bool {
	ipProgram := testenv.NeedProgram(t, "ip")
	if os.Getenv(isolatedVariable) != "" {
		ip(t, "link set lo up")
		return true
	}
	t.Parallel()
	attributes := &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	if os.Geteuid() != 0 {
		attributes.Cloneflags |= syscall.CLONE_NEWUSER
		attributes.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
	}
	probe := exec.Command(ipProgram, "link", "add", "type", "veth")
	if probe.SysProcAttr = attributes; probe.Run() != nil {
		testenv.Skip(t, "netns")
	}
	command := exec.Command("/proc/self/exe", "-test.v", "-test.timeout=5m", "-test.run=^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$")
	command.SysProcAttr, command.Env = attributes, append(os.Environ(), isolatedVariable+"=1", "ND_TEST_DEVICES=")
	if output := run(t, command); !strings.Contains(output, "--- PASS: "+t.Name()) {
		t.Fatalf("the test did not run:\n%s", output)
	} else {
		t.Log(output)
	}
	return false
}

func run(t *testing.T, command *exec.Cmd) string {
	t.Helper()
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", command, err, output)
	}
	return string(output)
}

// ip runs commands of the program ip.
func ip(t *testing.T, commands ...string) {
	t.Helper()
	command := exec.Command("ip", "-batch", "-")
	command.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	run(t, command)
}

// cable returns the commands that make the interface name with the addresses, and its far end.
func cable(name string, addresses ...string) []string {
	commands := []string{fmt.Sprintf("link add %s type veth peer name %[1]s-far", name), "link set " + name + " up", "link set " + name + "-far up"}
	for _, address := range addresses {
		commands = append(commands, addAddress(name, address))
	}
	return commands
}

func addAddress(name, address string) string {
	if addr(address).Is6() {
		return fmt.Sprintf("address add %s/64 dev %s nodad", address, name)
	}
	return fmt.Sprintf("address add %s/24 dev %s", address, name)
}

func open(t *testing.T, provider, address string) *fixture.Node {
	t.Helper()
	return fixture.Open(t, fixture.Target{Provider: provider, Address: addr(address)})
}

// A server is a node with a listener.
type server struct {
	*fixture.Node
	listener *cm.Listener
	port     uint16
}

func listen(t *testing.T, node *fixture.Node, address netip.Addr, port uint16) server {
	t.Helper()
	listener := node.NewListener()
	must(t, listener.Bind(netip.AddrPortFrom(address, port)))
	must(t, listener.Listen(0))
	bound, err := listener.GetLocalAddress()
	must(t, err)
	return server{node, listener, bound.Port()}
}

// visit connects from a node to the server at one of its addresses, sends a message,
// and returns that address as both ends report it.
func (s server) visit(t *testing.T, from *fixture.Node, address netip.Addr) (reported netip.Addr, err error) {
	t.Helper()
	near, far := from.NewEnd(qp.Config{}), s.NewEnd(qp.Config{})
	defer near.Connector.Close()
	defer far.Connector.Close()
	request := fixture.Start(t, func(ov *nd.Overlapped) error { return s.listener.GetConnectionRequestAsync(far.Connector, ov) })
	connect := new(nd.Overlapped)
	_ = near.Connector.ConnectAsync(near.QueuePair, netip.AddrPortFrom(address, s.port), cm.Params{}, connect) // A refusal completes it.
	select {
	case <-connect.Done():
		return netip.Addr{}, connect.Err()
	case <-request.Done():
	}
	fixture.Finish(near, far, connect, cm.Params{})
	fixture.Ping(near, far)
	local, err := far.Connector.GetLocalAddress()
	must(t, err)
	peer, err := near.Connector.GetPeerAddress()
	must(t, err)
	fixture.Equal(t, "the client's peer", peer.String(), local.String())
	return local.Addr(), nil
}

func (s server) serves(t *testing.T, from *fixture.Node, addresses ...string) {
	t.Helper()
	for _, address := range addresses {
		reported, err := s.visit(t, from, addr(address))
		must(t, err)
		fixture.Equal(t, "the connection's address", reported.String(), address)
	}
}

// comesToServe allows the server time to learn of the address.
func (s server) comesToServe(t *testing.T, from *fixture.Node, address string) {
	t.Helper()
	fixture.Eventually(t, func() error {
		_, err := s.visit(t, from, addr(address))
		return err
	})
	s.serves(t, from, address)
}

func (s server) refuses(t *testing.T, from *fixture.Node, address string) {
	t.Helper()
	_, err := s.visit(t, from, addr(address))
	want(t, err, nd.ConnectionRefused)
}
