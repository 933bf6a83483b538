package testenv

import (
	"os/exec"
	"slices"
	"testing"
)

// The capabilities that several packages need. Any other word without a comma
// or space names one too, such as the name of a program.
const (
	Device  = "device"  // an address in ND_TEST_DEVICES
	Peer    = "peer"    // an address in ND_TEST_PEER
	Headers = "headers" // a C compiler and rdma-core's headers
)

// Skip skips a test because the machine lacks a capability. It fails the test
// instead if ND_TEST_REQUIRE lists the capability. That list may also say
// "all", and make exceptions with a minus sign: "all,-device".
func Skip(t testing.TB, capability string) {
	t.Helper()
	if required(list("ND_TEST_REQUIRE"), capability) {
		t.Fatalf("missing capability %q, which ND_TEST_REQUIRE demands", capability)
	}
	t.Skipf("missing capability %q", capability)
}

// NeedProgram returns the path of an installed program, whose name is a capability.
func NeedProgram(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Skip(t, name)
	}
	return path
}

func required(demands []string, capability string) bool {
	if slices.Contains(demands, "-"+capability) {
		return false
	}
	return slices.Contains(demands, capability) || slices.Contains(demands, "all")
}
