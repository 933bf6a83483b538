package samples

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/netdirect-go/netdirect/internal/testenv"
)

// startUnderWine is start for the Windows build, which test/wine/run provides.
func startUnderWine(t *testing.T, line string) *process {
	t.Helper()
	folder := os.Getenv("ND_TEST_WINDOWS_BIN")
	if folder == "" {
		testenv.Skip(t, "wine")
	}
	words := strings.Fields(line)
	words[0] = filepath.Join(folder, words[0]+".exe")
	return startProgram(t, "wine", words)
}

func TestWindowsAgainstLinux(t *testing.T) {
	onLinux := func(t *testing.T, line string) *process { return start(t, line) }
	for name, starts := range map[string]struct {
		server, client func(*testing.T, string) *process
	}{"Windows serves": {startUnderWine, onLinux}, "Linux serves": {onLinux, startUnderWine}} {
		for _, program := range programs {
			t.Run(name+" "+program, func(t *testing.T) {
				line := iwarp.line(program + " --verify --json -b -n 3 --iters 5 --warmup 5 --size 1,100,4099,65537,1M")
				server := starts.server(t, line+" -s 127.0.0.1:0")
				client := starts.client(t, line+" -c "+server.address())
				wantSizes(t, parseJSON(t, client.succeeds()), 1, 100, 4099, 65537, 1<<20)
				server.succeeds()
			})
		}
	}
}
