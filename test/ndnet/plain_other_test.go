//go:build !linux

package ndnet

import (
	"testing"

	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// onPlainTCP runs test on loopback, which has no shm here.
func onPlainTCP(t *testing.T, test func(*testing.T, target)) {
	fixture.CheckLeaks(t)
	test(t, target{Target: fixture.Target{Address: loopback}})
}
