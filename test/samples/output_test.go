package samples

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/netdirect-go/netdirect/internal/testenv"
)

type row struct {
	Provider       string  `json:"provider"`
	Size           int     `json:"size"`
	Iterations     int     `json:"iterations"`
	Latency        float64 `json:"latency_us"`
	BytesPerSec    float64 `json:"bytes_per_sec"`
	MessagesPerSec float64 `json:"messages_per_sec"`
	P50            float64 `json:"p50_us"`
	P99            float64 `json:"p99_us"`
}

// parseJSON demands one object on each line, and nothing else.
func parseJSON(t *testing.T, output string) []row {
	t.Helper()
	var rows []row
	for line := range strings.Lines(output) {
		var r row
		if err := json.Unmarshal([]byte(line), &r); err != nil {
			t.Fatalf("%q: %v", line, err)
		}
		rows = append(rows, r)
	}
	return rows
}

var (
	tableHead = regexp.MustCompile(`^Provider: \w+\nUsing \d+ processors\. Sender Frequency is \d+\n\n +Size +Iter +Latency +CPU +Bytes/Sec\n`)
	tableRow  = regexp.MustCompile(`^ +(\d+) +\d+ +\d+\.\d\d +\d+\.\d\d +\d+\n$`)
)

// parseTable returns rows that have only their sizes.
func parseTable(t *testing.T, output string) []row {
	t.Helper()
	head := tableHead.FindString(output)
	if head == "" {
		t.Fatalf("no heading in %q", output)
	}
	var rows []row
	for line := range strings.Lines(output[len(head):]) {
		match := tableRow.FindStringSubmatch(line)
		if match == nil {
			t.Fatalf("%q is not a row", line)
		}
		size, _ := strconv.Atoi(match[1])
		rows = append(rows, row{Size: size})
	}
	return rows
}

func TestJSONFiguresAgree(t *testing.T) {
	near := func(a, b float64) bool { return a > 0 && math.Abs(a/b-1) < 1e-9 }
	for _, program := range programs {
		t.Run(program, func(t *testing.T) {
			rows := parseJSON(t, iwarp.bothEnds(t, program+" --json --size 8,1K --iters 100 --warmup 10").succeeds())
			wantSizes(t, rows, 8, 1024)
			for _, r := range rows {
				if r.Provider != "iwarp" || r.Iterations != 100 ||
					!near(r.MessagesPerSec, 1e6/r.Latency) || !near(r.BytesPerSec, r.MessagesPerSec*float64(r.Size)) {
					t.Errorf("inconsistent row %+v", r)
				}
				// No median can exceed twice the mean.
				hasPercentiles := 0 < r.P50 && r.P50 <= r.P99 && r.P50 <= 2*r.Latency
				if hasPercentiles != strings.HasSuffix(program, "pingpong") {
					t.Errorf("wrong percentiles in %+v", r)
				}
			}
		})
	}
}

func TestLogFileTakesTheOutput(t *testing.T) {
	file := filepath.Join(t.TempDir(), "log")
	args := []string{"--size", "8", "--iters", "10", "--logFile", file}
	if output := startProgram(t, testenv.Binary(t, "samples/ndping"), args).succeeds(); output != "" {
		t.Errorf("standard output has %q", output)
	}
	log, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	wantSizes(t, parseTable(t, string(log)), 8)
}

func TestHelpNamesMicrosoftsPort(t *testing.T) {
	for program, port := range map[string]string{"ndping": "54324", "ndpingpong": "54325", "ndrping": "54326", "ndrpingpong": "54327"} {
		if help := start(t, program+" --help").succeeds(); !strings.Contains(help, "default port is "+port) {
			t.Errorf("%s: no port %s in %q", program, port, help)
		}
	}
}
