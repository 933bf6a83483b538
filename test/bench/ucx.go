//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

type ucxBuild struct{ name, program string }

func findUCX(programs []string) (builds []ucxBuild) {
	for _, program := range programs {
		path, err := exec.LookPath(program)
		if err != nil {
			fmt.Fprintf(os.Stderr, "bench: no %s; install ucx-utils to compare with UCX\n", program)
			continue
		}
		about, _ := output(filepath.Join(filepath.Dir(path), "ucx_info"), "-v") // only for the name
		builds = append(builds, ucxBuild{"UCX " + regexp.MustCompile(`\d+\.\d+`).FindString(about), path})
	}
	return builds
}

// A ucxTest is a test of ucx_perftest, and the way to run it.
type ucxTest struct {
	transports, name string
	sleep            bool // both ends sleep while they wait
	oneProcess       bool // the client is its own server
}

var (
	ucxSharedLatency = ucxTest{transports: "sm", name: "tag_lat"}
	ucxSharedStream  = ucxTest{transports: "sm", name: "tag_bw"}
	ucxTCPLatency    = ucxTest{transports: "tcp", name: "tag_lat"}
	ucxTCPStream     = ucxTest{transports: "tcp", name: "tag_bw"}
)

var (
	// With all of "sm", UCX 1.22 prefers a system call to a copy from about 4 KiB,
	// which is many times slower. "mm" leaves that out.
	ucxPut = ucxTest{transports: "mm", name: "ucp_put_bw"}
	// UCX's server spins on the last byte of the target, and so keeps taking that cache
	// line from the client. Ours does not read the target, and neither does a single process.
	ucxPutAlone = ucxTest{transports: "mm", name: "ucp_put_bw", oneProcess: true}
	// It waits for each result, on memory that UCX allocates and so can map.
	ucxAdd = ucxTest{transports: "mm", name: "ucp_fadd"}
)

// runUCX returns the figure of one run. A warm-up at the same size takes the page faults.
func (b *bench) runUCX(build ucxBuild, test ucxTest, l load) (float64, error) {
	command := []string{
		"env", "UCX_TLS=" + test.transports, "UCX_NET_DEVICES=lo", "UCX_WARN_UNUSED_ENV_VARS=n", "UCX_LOG_LEVEL=error",
		"UCX_MEM_BISTRO_GRACE_DURATION=1ms", // shortens the start of UCX 1.22 by 0.4 s
		build.program, "-p", somePort(), "-t", test.name, "-f", "-v",
		"-s", strconv.Itoa(l.size), "-n", strconv.Itoa(l.count), "-w", strconv.Itoa(l.count / 4),
	}
	if test.sleep {
		command = append(command, "-E", "sleep")
	}
	var printed string
	var err error
	if test.oneProcess {
		printed, err = output(slices.Concat([]string{"taskset", "-c", b.cpus[1]}, command, []string{"-l"})...)
	} else {
		printed, err = b.duo(command, slices.Concat(command, []string{"127.0.0.1"}))
	}
	if err != nil {
		return 0, err
	}
	return ucxFigure(printed, l)
}

// ucxPeers is a test with a fixed count, in each installed build.
func (b *bench) ucxPeers(test ucxTest, l load) (all []contender) {
	for _, build := range b.ucx {
		all = append(all, contender{build.name, func() (float64, error) { return b.runUCX(build, test, l) }})
	}
	return all
}

// timedUCX is a test whose count is chosen to fill runTime. It repeats a run that
// took less than half of that. The metric is latency or rate.
func (b *bench) timedUCX(build ucxBuild, test ucxTest, m metric, size int, last *iterationTime) contender {
	return contender{build.name, func() (float64, error) {
		for {
			count := last.countFor(size)
			figure, err := b.runUCX(build, test, load{m, size, count})
			if err != nil {
				return 0, err
			}
			*last = iterationTime{size, 1 / figure}
			if m == latency {
				last.seconds = 2 * figure / 1e6
			}
			if last.seconds*float64(count) >= runTime.Seconds()/2 {
				return figure, nil
			}
		}
	}}
}

// An iterationTime is how long an iteration of a test last took, and at what size.
// It is zero before the first run.
type iterationTime struct {
	size    int
	seconds float64
}

// countFor estimates how many iterations at a size fill runTime. It assumes slow
// copies, because a run that is too short costs less than one that is too long.
func (last iterationTime) countFor(size int) int {
	const (
		firstGuess     = 10e-6 // seconds
		secondsPerByte = 1e-9
		fewest         = 20 // UCX 1.13 warms up with at most a tenth of the count
	)
	seconds := firstGuess + float64(size)*secondsPerByte
	if last.size > 0 {
		perByte := min(secondsPerByte, last.seconds/float64(last.size))
		seconds = last.seconds + float64(max(size-last.size, 0))*perByte
	}
	return max(fewest, int(runTime.Seconds()/seconds))
}

// ucxFigure derives all from the overall message rate, the last column, which has
// the most digits. In a latency test a message is half a round trip.
func ucxFigure(printed string, l load) (float64, error) {
	printed = strings.TrimSpace(printed)
	perSecond, err := strconv.ParseFloat(printed[strings.LastIndex(printed, ",")+1:], 64)
	if err != nil || perSecond <= 0 {
		return 0, fmt.Errorf("ucx_perftest printed %q", printed)
	}
	switch l.metric {
	case latency:
		return 1e6 / perSecond, nil
	case bandwidth:
		return perSecond * float64(l.size), nil
	}
	return perSecond, nil
}
