package nd_test

import (
	"encoding/json"
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/netdirect-go/netdirect/nd"
)

// checkJSON pins the names of the first codes, and takes every code there and back.
func checkJSON[C ~uint8](t *testing.T, names ...string) {
	t.Helper()
	for i := range 256 {
		text, err := json.Marshal(C(i))
		var back C
		if err := errors.Join(err, json.Unmarshal(text, &back)); err != nil || back != C(i) {
			t.Errorf("%T %d came back from %s as %d, %v", back, i, text, uint8(back), err)
		}
		if i < len(names) && !cmp.Equal(string(text), `"`+names[i]+`"`) {
			t.Errorf("%T %d is %s, want %q", back, i, text, names[i])
		}
	}
	if err := json.Unmarshal([]byte(`"nonsense"`), new(C)); !errors.Is(err, nd.InvalidParameter) {
		t.Errorf("reading nonsense as a %T: %v", C(0), err)
	}
}

func TestCodesKeepTheirNamesInJSON(t *testing.T) {
	checkJSON[nd.Rate](t, "port rate", "unknown (code 1)", "2.5 Gb/s")
	checkJSON[nd.PortState](t, "unknown (code 0)", "down", "init", "armed", "active", "active (deferred)", "unknown (code 6)")
	checkJSON[nd.LinkLayer](t, "unspecified", "InfiniBand", "Ethernet", "unknown (code 3)")
	checkJSON[nd.Transport](t, "none", "InfiniBand", "RoCE", "iWARP", "shared memory", "unknown")
	checkJSON[nd.LinkSpeed](t, "unknown", "SDR", "DDR", "QDR", "FDR10", "FDR", "EDR", "HDR", "NDR", "XDR")
	checkJSON[nd.GIDType](t, "unknown", "InfiniBand", "RoCE v1", "RoCE v2", "iWARP")
	checkJSON[nd.ProblemKind](t, "unknown (code 0)",
		"no device", "unsupported", "no library", "no device node", "port down", "no address", "low locked memory")
}
