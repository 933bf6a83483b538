package shm

import (
	"os/exec"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestTwoSpinningProcessesShareOneCore(t *testing.T) {
	var allowed unix.CPUSet
	fixture.Must(t, unix.SchedGetaffinity(0, &allowed))
	core := 0
	for !allowed.IsSet(core) {
		core++
	}
	taskset := testenv.NeedProgram(t, "taskset")
	for _, sample := range []string{"ndpingpong", "ndping", "ndrping", "ndrpingpong"} {
		run := exec.CommandContext(fixture.Context(t), taskset, "-c", strconv.Itoa(core), testenv.Binary(t, "samples/"+sample),
			"--provider", "shm", "--verify", "--alloc", "--size", "8,1M", "--iters", "20", "--warmup", "0")
		run.Env = append(run.Environ(), "GOMAXPROCS=1")
		if printed, err := run.CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", sample, err, printed)
		}
	}
}
