package samples

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestCPUPinsEveryThreadOfEachEnd(t *testing.T) {
	allowed := affinityOf(t, 0)
	first, last := allowed[0], allowed[len(allowed)-1]
	client := iwarp.bothEnds(t, fmt.Sprint(endlessLine("ndping"), " --cpu ", first, " --server-cpu ", last))
	client.await(firstRow)
	parent := client.command.Process.Pid
	for process, want := range map[int]int{parent: first, childOf(t, parent): last} {
		threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", process))
		fixture.Must(t, err)
		for _, thread := range threads {
			id, _ := strconv.Atoi(thread.Name())
			fixture.Equal(t, "a thread's processors", affinityOf(t, id), []int{want})
		}
	}
	client.interrupt()
	client.fails(interrupted)

	iwarp.server(t, fmt.Sprintf("ndping --cpu %d,1023", first)).fails("cannot pin.*not available")
}

func affinityOf(t *testing.T, thread int) (processors []int) {
	t.Helper()
	var set unix.CPUSet
	fixture.Must(t, unix.SchedGetaffinity(thread, &set))
	for n := 0; len(processors) < set.Count(); n++ {
		if set.IsSet(n) {
			processors = append(processors, n)
		}
	}
	return processors
}

func childOf(t *testing.T, parent int) int {
	t.Helper()
	files, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, file := range files {
		if status, _ := os.ReadFile(file); strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", parent)) {
			child, _ := strconv.Atoi(filepath.Base(filepath.Dir(file)))
			return child
		}
	}
	t.Fatal("the client has no child")
	return 0
}
