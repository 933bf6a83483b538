//go:build linux

package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
)

var (
	callRate     = metric{"calls_per_sec", "k/s", 1e-3, false}
	callCPU      = metric{"cpu_us", "µs", 1, true}
	medianCall   = metric{"median_us", "µs", 1, true}
	slowCall     = metric{"p99_us", "ms", 1e-3, true}
	fairness     = metric{"least_over_most", "", 1, false}
	serverMemory = metric{"server_bytes", "MiB", 1.0 / mib, true}
)

// otherHost is an address that is not loopback, and so gets what a host without a card does. It
// exists only in a network namespace of the run's own.
const otherHost = "192.0.2.1"

// server runs netbench unpinned, as a server runs. Many connections take long to touch all their memory.
func (b *bench) server(transport, work string, connections int, args ...string) *recording {
	command := slices.Concat([]string{
		filepath.Join(b.bin, "netbench"), "-transport", transport, "-work", work,
		"-connections", strconv.Itoa(connections), "-time", fmt.Sprint(400+connections, "ms"),
	}, args)
	if slices.Contains(args, otherHost) {
		command = append([]string{
			"unshare", "--map-root-user", "--net", "sh", "-c", `ip link set lo up && ip address add ` + otherHost + ` dev lo && exec "$@"`, "sh",
		}, command...)
	}
	return &recording{name: transport, run: func() (string, error) { return output(command...) }}
}

func (b *bench) serverRows() (rows []row) {
	add := func(name string, m metric, ours, tcp *recording, references ...contender) {
		rows = append(rows, row{name, m, ours.contender(m), []contender{tcp.contender(m)}, references})
	}
	const usual = 200
	for _, count := range []int{1, 8, 32, usual, 1000, 2000} {
		name := func(what string) string { return fmt.Sprintf("%d connections: %s", count, what) }
		calls := func(transport string, args ...string) *recording { return b.server(transport, "calls", count, args...) }
		shm, tcp, endpoints := calls("shm"), calls("tcp"), b.server("shm", "endpoints", count)
		plain, tcpThere := calls("default", "-host", otherHost), calls("tcp", "-host", otherHost)
		add(name("shm"), callRate, shm, tcp, calls("unix").contender(callRate))
		add(name("shm, 200 B"), callRate, calls("shm", "-size", "200"), calls("tcp", "-size", "200"))
		add(name("iwarp"), callRate, calls("iwarp"), calls("tcp"))
		add(name("endpoint on shm"), callRate, endpoints, tcp)
		if count >= usual {
			add(name("shm, the server's memory"), serverMemory, shm, tcp)
			add(name("endpoint on shm, least over most served"), fairness, endpoints, tcp)
			add(name("endpoint on shm, p99"), slowCall, endpoints, tcp)
		}
		if count == usual {
			add(name("no card, no provider named"), callRate, plain, tcpThere)
			add(name("no card, the server's memory"), serverMemory, plain, tcpThere)
			light := []string{"-rate", "3800", "-time", "2s"}
			shm, tcp = calls("shm", light...), calls("tcp", light...)
			add(name("shm at 3,800 calls a second, median"), medianCall, shm, tcp)
			add(name("shm at 3,800 calls a second, CPU for each"), callCPU, shm, tcp)
		}
	}
	add("no card: CPU of Dial, round trip and Close", callCPU, b.server("default", "churn", 1, "-host", otherHost), b.server("tcp", "churn", 1, "-host", otherHost))
	return rows
}
