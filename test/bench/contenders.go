//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// A metric is what a row compares. Its key is that of the samples' JSON.
type metric struct {
	key, unit     string
	scale         float64 // from the key's unit to unit
	lowerIsBetter bool
}

var (
	latency   = metric{"latency_us", "µs", 1, true}
	rate      = metric{"messages_per_sec", "M/s", 1e-6, false}
	bandwidth = metric{"bytes_per_sec", "GB/s", 1e-9, false}
)

// A contender is one way to do a row's work.
type contender struct {
	name    string
	measure func() (float64, error)
}

// A load is the work that both sides of a comparison do.
type load struct {
	metric      metric
	size, count int
}

// runProgram runs a program of this module that takes -s or -c, and the address last.
func (b *bench) runProgram(program string, env []string, args ...string) (string, error) {
	command := slices.Concat([]string{"env"}, env, []string{filepath.Join(b.bin, program)}, args)
	address := "127.0.0.1:" + somePort()
	return b.duo(slices.Concat(command, []string{"-s", address}), slices.Concat(command, []string{"-c", address}))
}

func (b *bench) program(name, program string, m metric, env []string, args ...string) contender {
	r := recording{name: name, run: func() (string, error) { return b.runProgram(program, env, args...) }}
	return r.contender(m)
}

// A recording lets several rows read their figures from the same runs.
type recording struct {
	name    string
	run     func() (string, error)
	printed []string // by turn
}

func (r *recording) contender(m metric) contender {
	turn := -1
	return contender{r.name, func() (float64, error) {
		if turn++; turn == len(r.printed) {
			printed, err := r.run()
			if err != nil {
				return 0, err
			}
			r.printed = append(r.printed, printed)
		}
		return field(r.printed[turn], m.key)
	}}
}

// sample runs the size twice, and the second counts: UCX too warms up with that size.
func (b *bench) sample(sample, provider string, l load, env []string, args ...string) contender {
	return b.program(provider, sample, l.metric, env, append(args, "--json", "--provider", provider,
		"--size", fmt.Sprintf("%d,%d", l.size, l.size), "--iters", strconv.Itoa(l.count))...)
}

// plain is the plain program at one size. It warms up by itself.
func (b *bench) plain(provider string, m metric, size int, args ...string) contender {
	return b.program(provider, "plain", m, nil,
		slices.Concat(args, []string{"-provider", provider, "-sizes", strconv.Itoa(size), "-time", runTime.String()})...)
}

func (b *bench) floor(name, work string, m metric) contender {
	return b.program(name, "floor", m, nil, "-work", work)
}

func (b *bench) net(transport, work string, args ...string) *recording {
	return &recording{name: transport, run: func() (string, error) {
		return output(slices.Concat(
			[]string{filepath.Join(b.bin, "netbench"), "-transport", transport, "-work", work, "-cpus", b.cpus[0] + "," + b.cpus[1]}, args)...)
	}}
}

// iperf is one TCP stream of 1 MiB writes, if iperf3 is installed.
func (b *bench) iperf() []contender {
	if _, err := exec.LookPath("iperf3"); err != nil {
		return nil
	}
	return []contender{{"iperf3", func() (float64, error) {
		port := somePort()
		printed, err := b.duo(
			[]string{"iperf3", "--server", "--one-off", "--bind", "127.0.0.1", "--port", port},
			[]string{"iperf3", "--client", "127.0.0.1", "--port", port, "--bytes", "600M", "--length", "1M", "--json"})
		if err != nil {
			return 0, err
		}
		var report struct {
			End struct {
				Received struct {
					BitsPerSecond float64 `json:"bits_per_second"`
				} `json:"sum_received"`
			} `json:"end"`
		}
		err = json.Unmarshal([]byte(printed), &report)
		return report.End.Received.BitsPerSecond / 8, err
	}}}
}

// overhead is a figure of the ibv provider's benchmark against a C function that does nothing.
func (b *bench) overhead(name string, m metric) contender {
	return contender{"ibv", func() (float64, error) {
		test := filepath.Join(b.bin, "ibv.test")
		if _, err := os.Stat(test); err != nil {
			if _, err := output("go", "test", "-c", "-o", test, module+"/wv/internal/ibv"); err != nil {
				return 0, err
			}
		}
		printed, err := output("taskset", "-c", b.cpus[1], test, "-test.run", "^$", "-test.bench", "Overhead/^"+name+"$", "-test.benchtime", "200ms")
		if err != nil {
			return 0, err
		}
		words := strings.Fields(printed)
		if i := slices.Index(words, m.key); i > 0 {
			return strconv.ParseFloat(words[i-1], 64)
		}
		return 0, fmt.Errorf("no %s in %q", m.key, printed)
	}}
}
