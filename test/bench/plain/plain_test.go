package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// The figures depend on the machine, so this checks only that they are there.
func TestPrintsFiguresForEachSize(t *testing.T) {
	for _, target := range fixture.Targets() {
		if target.Name != "shm" && target.Name != "iwarp" {
			continue
		}
		for _, flags := range []string{"-work latency", "-srq", "-wait", "-work send", "-work send -depth 1 -wait", "-work write", "-work add"} {
			t.Run(target.Name+" "+flags, func(t *testing.T) {
				list, sizes := "1,70000,300", []int{1, 70000, 300}
				if flags == "-work add" {
					list, sizes = "8", []int{8}
				}
				output := runBothEnds(t, strings.Fields(flags+" -time 2ms -sizes "+list+" -provider "+target.Name))
				decoder := json.NewDecoder(bytes.NewReader(output))
				for _, size := range sizes {
					var got figures
					fixture.Must(t, decoder.Decode(&got))
					if got.Provider != target.Name || got.Size != size || got.Iterations < 1 || min(got.Latency, got.BytesPerSec, got.MessagesPerSec) <= 0 {
						t.Errorf("got %+v, want positive figures for %d bytes", got, size)
					}
				}
			})
		}
	}
}

// runBothEnds returns what the client printed.
func runBothEnds(t *testing.T, flags []string) []byte {
	program := testenv.Binary(t, "test/bench/plain")
	ctx := fixture.Context(t)
	server := exec.CommandContext(ctx, program, slices.Concat(flags, []string{"-s", "127.0.0.1:0"})...)
	pipe, err := server.StderrPipe()
	fixture.Must(t, err)
	fixture.Must(t, server.Start())
	serverLog := bufio.NewReader(pipe)
	line, _ := serverLog.ReadString('\n')
	address, listening := strings.CutPrefix(strings.TrimSpace(line), "plain: listening on ")
	if !listening {
		t.Fatalf("the server printed %q", line)
	}
	client := exec.CommandContext(ctx, program, slices.Concat(flags, []string{"-c", address})...)
	client.Stderr = os.Stderr
	output, err := client.Output()
	fixture.Must(t, err)
	complaint, _ := io.ReadAll(serverLog)
	if err := server.Wait(); err != nil {
		t.Fatalf("the server ended with %v: %s", err, complaint)
	}
	return output
}
