package faults

import (
	"os"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestMain(m *testing.M) {
	if target := os.Getenv(puppetVariable); target != "" {
		perform(target)
		return
	}
	fixture.Main(m)
}

// keepAlive is short, so that a fault mistaken for silence would show.
const keepAlive = 2 * time.Second

func open(t fixture.T, target fixture.Target) *fixture.Node {
	t.Helper()
	return fixture.Open(t, target, adapter.WithKeepAlive(keepAlive))
}

// eachProvider runs a subtest for each provider and device, in one of its modes.
func eachProvider(t *testing.T, test func(*testing.T, fixture.Target)) {
	for _, target := range fixture.Targets() {
		if !target.Strict && !target.CRC && target.Address.Is4() {
			t.Run(target.Name, func(t *testing.T) { test(t, target) })
		}
	}
}

// eachProviderAtOnce is eachProvider, in parallel with other tests unless there are
// devices: an emulated guest has no time to spare.
func eachProviderAtOnce(t *testing.T, test func(*testing.T, fixture.Target)) {
	if len(testenv.Devices()) > 0 {
		eachProvider(t, test)
		return
	}
	t.Parallel()
	eachProvider(t, func(t *testing.T, target fixture.Target) {
		t.Parallel()
		test(t, target)
	})
}
