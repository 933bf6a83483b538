package ndnet

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// The benchmark checks its echoes. Its figures depend on the machine.
func TestBenchmarkOfManyConnectionsWorks(t *testing.T) {
	eachTransport(t, func(t *testing.T, on target) {
		ctx := fixture.Context(t)
		for _, work := range []string{"calls", "endpoints"} {
			output, err := []byte("no call ended"), error(nil)
			for duration := 200 * time.Millisecond; strings.Contains(string(output), "no call ended"); duration *= 4 { // on a loaded machine
				output, err = exec.CommandContext(ctx, testenv.Binary(t, "test/bench/netbench"), "-work", work,
					"-transport", on.Provider, "-host", on.Address.String(), "-connections", "16", "-time", duration.String()).CombinedOutput()
			}
			if t.Logf("%s", output); err != nil || !strings.Contains(string(output), "calls_per_sec") {
				t.Errorf("%s has failed: %v", work, err)
			}
		}
	})
}
