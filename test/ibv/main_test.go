package ibv

import (
	"testing"

	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestMain(m *testing.M) { fixture.Main(m) }

// eachDevice runs test on every device in turn, and checks that it leaks nothing.
func eachDevice(t *testing.T, test func(*testing.T, fixture.Target)) {
	for _, address := range testenv.NeedDevices(t) {
		target := fixture.DeviceTarget(address)
		t.Run(target.Name, func(t *testing.T) {
			fixture.CheckLeaks(t)
			test(t, target)
		})
	}
}
