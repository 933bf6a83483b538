package transfer

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/test/internal/cables"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// A dialler tries every address that it learns, so the tests run in a network namespace of
// their own, unless they need this one's devices.
func TestMain(m *testing.M) {
	var err error
	_, isPuppet := os.LookupEnv(puppetVariable)
	switch {
	case isPuppet:
		err = playPuppet()
	case cables.IsIsolated():
		if err = exec.Command("ip", "link", "set", "lo", "up").Run(); err == nil {
			fixture.Main(m)
		}
	case len(testenv.Devices()) == 0 && cables.Isolate(exec.Command("ip", "link", "add", "type", "veth")).Run() == nil:
		command := cables.Isolate(exec.Command("/proc/self/exe", os.Args[1:]...))
		command.Stdout, command.Stderr = os.Stdout, os.Stderr
		err = command.Run()
	default:
		fixture.Main(m)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// needOwnNetwork is for a test with several addresses. The test guest has a network of its own.
func needOwnNetwork(t *testing.T) {
	if !cables.IsIsolated() && os.Getenv("ND_TEST_PEER") == "" {
		testenv.Skip(t, "netns")
	}
}
