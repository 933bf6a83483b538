package samples

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestAdapterInfoFlagsALowLimitAndALibraryThatDoesNotLoad(t *testing.T) {
	broken := t.TempDir()
	fixture.Must(t, os.WriteFile(filepath.Join(broken, "libibverbs.so.1"), nil, 0o644))
	args := []string{"-c", `ulimit -l 32 && exec "$0" --provider ibv`, testenv.Binary(t, "samples/ndadapterinfo")}
	output := startProgram(t, "/bin/sh", args, withVariable("LD_LIBRARY_PATH="+broken)).succeeds()
	expectMatch(t, output, `^ibv.*: UNUSABLE\n`)
	expectMatch(t, output, `! no library: .*(install rdma-core|CGO_ENABLED=1)`)
	expectMatch(t, output, `! low locked memory: .* 32 KiB.*ulimit -l`)
}

func TestEveryTransferTakesARate(t *testing.T) {
	for _, program := range programs {
		line := program + " --rate 2.5 --size 64 --iters 3 --warmup 0"
		p := start(t, iwarp.line(line), withVariable("ND_LOG=debug"))
		p.succeeds()
		expectMatch(t, p.stderr.String(), `msg=connecting .*rate="2.5 Gb/s"`)
		start(t, line+" --provider shm").fails(`cannot cap the rate at 2.5 Gb/s.*ND_NOT_SUPPORTED`)
	}
	start(t, "ndping --rate 3").complains(2, `2.5 5 10 14`)

	shm := target{"shm", iwarp.ip}
	server, _ := shm.pair(t, "ndping --rate 10", "ndping")
	server.fails(`cannot cap the rate at 10 Gb/s`)
}
