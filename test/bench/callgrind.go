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

	"github.com/netdirect-go/netdirect/internal/plot"
)

var instructions = metric{"", "", 1, true}

// instructionRows count what a request costs at both ends together, if Valgrind is installed.
// Unlike times, the counts do not depend on the machine's load or on the placement of its cores.
func (b *bench) instructionRows() (rows []row) {
	if _, err := exec.LookPath("valgrind"); err != nil {
		return nil
	}
	add := func(name, provider, work string, size, sges int) {
		args := []string{"-provider", provider, "-work", work, "-size", strconv.Itoa(size), "-sges", strconv.Itoa(sges)}
		rows = append(rows, row{name: provider + ", " + name, metric: instructions, ours: b.counted(args)})
	}
	add("8 B Send in a stream", "shm", "send", 8, 1)
	add("hop of an 8 B ping-pong", "shm", "hop", 8, 1)
	add("256 B Write", "shm", "write", 256, 1)
	add("256 B Read", "shm", "read", 256, 1)
	add("FetchAndAdd", "shm", "add", 8, 1)
	add("hop of an 8 B ping-pong", "iwarp", "hop", 8, 1)
	for _, size := range []int{61, 256, 1024, 4096} {
		add(plot.FormatSize(size)+" Send in a stream", "shm", "send", size, 1)
	}
	for _, sges := range []int{2, 4, 16} {
		add(fmt.Sprintf("256 B Send in a stream, %d SGEs", sges), "shm", "send", 256, sges)
	}
	return rows
}

// counted takes the difference of two run lengths, which leaves out the set-up.
func (b *bench) counted(args []string) contender {
	const short, long = 8000, 72_000
	return contender{"Callgrind", func() (float64, error) {
		few, err := b.callgrind(short, args)
		if err != nil {
			return 0, err
		}
		many, err := b.callgrind(long, args)
		return (many - few) / (long - short), err
	}}
}

var callgrindTotal = regexp.MustCompile(`(?m)^summary: (\d+)`)

// callgrind returns the instructions of a whole run. It cannot follow Go's signals for preemption.
func (b *bench) callgrind(count int, args []string) (float64, error) {
	file := filepath.Join(b.bin, "callgrind.out")
	_, err := output(slices.Concat([]string{
		"env", "GOMAXPROCS=1", "GODEBUG=asyncpreemptoff=1", "valgrind", "--tool=callgrind", "--callgrind-out-file=" + file,
		filepath.Join(b.bin, "instructions"), "-count", strconv.Itoa(count),
	}, args)...)
	if err != nil {
		return 0, err
	}
	profile, err := os.ReadFile(file)
	if err != nil {
		return 0, err
	}
	match := callgrindTotal.FindSubmatch(profile)
	if match == nil {
		return 0, fmt.Errorf("%s has no summary", file)
	}
	return strconv.ParseFloat(string(match[1]), 64)
}
