//go:build linux

package main

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
)

// guestAddress is Soft-RoCE's in the guest. Emulated figures say only whether the
// SDK is in the same class as C.
const guestAddress = "198.51.100.1"

func (b *bench) guestRows() []row {
	const small, large = "8", "65536"
	return []row{
		{
			"ndpingpong on rxe, tuned, 8 B", latency, b.guestSample("ndpingpong", latency, small, "5000"),
			[]contender{perftest("ib_send_lat", small, "5000", 5, 1)}, nil,
		},
		{
			"ndrping on rxe, 64 KiB Write", bandwidth, b.guestSample("ndrping", bandwidth, large, "500"),
			[]contender{perftest("ib_write_bw", large, "500", 3, mib)}, nil,
		},
	}
}

// inGuest runs a server and its client in a new guest, and returns the client's output.
func inGuest(server, client string) (string, error) {
	root, err := output("go", "list", "-m", "-f", "{{.Dir}}", module)
	if err != nil {
		return "", err
	}
	script := fmt.Sprintf("taskset -c 0 %s >/dev/null 2>&1 & sleep 2; taskset -c 1 %s 2>/dev/null && wait", server, client)
	return output(filepath.Join(strings.TrimSpace(root), "test/guest/run"), "exec", script)
}

func (b *bench) guestSample(sample string, m metric, size, count string) contender {
	return contender{"ibv", func() (float64, error) {
		command := fmt.Sprintf("%s --json --size %s --iters %s %s", filepath.Join(b.bin, sample), size, count, guestAddress)
		printed, err := inGuest(command+" -s", command+" -c")
		if err != nil {
			return 0, err
		}
		return field(printed, m.key)
	}}
}

// perftest reads the average from a column of the row that starts with the size.
func perftest(program, size, count string, column int, scale float64) contender {
	return contender{program, func() (float64, error) {
		command := fmt.Sprintf("%s -R -F -d rxe0 -s %s -n %s", program, size, count)
		printed, err := inGuest(command, command+" "+guestAddress)
		if err != nil {
			return 0, err
		}
		for line := range strings.Lines(printed) {
			if words := strings.Fields(line); len(words) > column && words[0] == size {
				value, err := strconv.ParseFloat(words[column], 64)
				return value * scale, err
			}
		}
		return 0, fmt.Errorf("%s printed %q", program, printed)
	}}
}
