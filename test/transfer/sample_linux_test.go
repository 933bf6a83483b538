package transfer

import (
	"bufio"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestNdblocks(t *testing.T) {
	t.Parallel()
	needOwnNetwork(t)
	ndblocks := func(args string) *exec.Cmd {
		return exec.CommandContext(t.Context(), testenv.Binary(t, "samples/ndblocks"), strings.Fields(args)...)
	}
	expect := func(args string, status int, patterns ...string) {
		t.Helper()
		command := ndblocks("--duration 100ms --size 64K --goroutines 3 " + args)
		output, _ := command.CombinedOutput()
		for _, pattern := range patterns {
			if !regexp.MustCompile(pattern).Match(output) || command.ProcessState.ExitCode() != status {
				t.Fatalf("ndblocks %s ends with %v and prints\n%swant %d and %q", args, command.ProcessState, output, status, pattern)
			}
		}
	}
	expect("--pool 1M --verify", 0, `127\.0\.0\.1:\d+ +shm +(up|down) `, `All rails: [\d.]+ Gb/s`)
	expect("--pool 8K", 2, "larger than the server's pool of 8192")
	expect("--size 7", 2, "multiple of 8")

	server := ndblocks("--provider iwarp --pool 1M -s 127.0.0.1:0,127.0.0.2:0")
	printed, err := server.StdoutPipe()
	must(t, err)
	must(t, server.Start())
	var addresses []string
	for lines := bufio.NewScanner(printed); len(addresses) < 2 && lines.Scan(); {
		addresses = append(addresses, strings.TrimSuffix(strings.TrimPrefix(lines.Text(), "Serving 1048576 bytes on "), "."))
	}
	fixture.Equal(t, "the number of the server's addresses", len(addresses), 2)
	expect("--provider iwarp --write --verify -c "+addresses[0], 0, addresses[0]+" +iwarp ", "All rails")

	// A client that spoils the pool shows that --verify checks it.
	write(t, open(t, dial(t, newEngine(t, configOf(softIWARP)), addresses[1]), "ndblocks"), 0, make([]byte, mib))
	expect("--provider iwarp --verify --duration 2m -c "+addresses[1], 1, `the word at offset \d+ is 0`)
	must(t, server.Process.Signal(os.Interrupt))
	must(t, server.Wait())
}
