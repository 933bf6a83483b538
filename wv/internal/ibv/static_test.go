//go:build linux && !cgo && !ndpurego

package ibv

import (
	"errors"
	"net/netip"
	"strings"
	"testing"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

func TestAStaticBuildNamesBothRemedies(t *testing.T) {
	_, err := New().Open(netip.IPv6Loopback(), wv.Options{}, nil)
	if !errors.Is(err, nd.DeviceNotReady) || !strings.Contains(err.Error(), "CGO_ENABLED=1") || !strings.Contains(err.Error(), "ndpurego") {
		t.Errorf("got %v", err)
	}
}
