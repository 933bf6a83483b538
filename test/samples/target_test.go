package samples

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// A target is a provider and a local address that it serves.
type target struct {
	provider string
	ip       netip.Addr
}

var iwarp = target{"iwarp", netip.MustParseAddr("127.0.0.1")}

// programs holds a command line for each kind of transfer.
var programs = []string{"ndpingpong", "ndping", "ndrping", "ndrping -r", "ndrpingpong"}

// onEachTarget runs a test on the software providers and on every device.
func onEachTarget(t *testing.T, test func(*testing.T, target)) {
	t.Helper()
	for _, mode := range fixture.Targets() {
		// In strict mode a Send that finds no Receive is fatal, as on some cards.
		// The DLL under ndspi reads the variable for itself.
		if mode.Strict || mode.Transport == fixture.ProviderDLL {
			t.Run(mode.Provider, func(t *testing.T) {
				t.Setenv("ND_STRICT", "1")
				test(t, target{mode.Provider, mode.Address})
			})
		}
	}
	// The address family matters only for connecting, and emulated devices are slow.
	skipIPv6 := slices.ContainsFunc(testenv.Devices(), netip.Addr.Is4)
	onDevices(t, skipIPv6, test)
}

func onEachDeviceAddress(t *testing.T, test func(*testing.T, target)) {
	t.Helper()
	onDevices(t, false, test)
}

func onDevices(t *testing.T, skipIPv6 bool, test func(*testing.T, target)) {
	t.Helper()
	t.Run("ibv", func(t *testing.T) {
		for _, ip := range testenv.NeedDevices(t) {
			if ip.Is4() || !skipIPv6 {
				t.Run(fixture.DeviceTarget(ip).Name, func(t *testing.T) { test(t, target{"ibv", ip}) })
			}
		}
	})
}

// inEachProgram runs a test for every program on every target.
func inEachProgram(t *testing.T, test func(t *testing.T, on target, program string)) {
	t.Helper()
	onEachTarget(t, func(t *testing.T, on target) {
		for _, program := range programs {
			t.Run(program, func(t *testing.T) { test(t, on, program) })
		}
	})
}

// line completes a command line with the flags that the target needs.
func (on target) line(line string) string {
	if on.provider == "ibv" && strings.HasPrefix(line, "ndrpingpong") {
		line += " --force"
	}
	return line + " --provider " + on.provider
}

func (on target) bothEnds(t *testing.T, line string) *process {
	t.Helper()
	return start(t, fmt.Sprint(on.line(line), " ", on.ip))
}

func (on target) server(t *testing.T, line string) *process {
	t.Helper()
	return start(t, fmt.Sprint(on.line(line), " -s ", netip.AddrPortFrom(on.ip, 0)))
}

func (on target) client(t *testing.T, line, address string) *process {
	t.Helper()
	return start(t, on.line(line)+" -c "+address)
}

// pair starts a server and its client.
func (on target) pair(t *testing.T, serverLine, clientLine string) (server, client *process) {
	t.Helper()
	server = on.server(t, serverLine)
	return server, on.client(t, clientLine, server.address())
}
