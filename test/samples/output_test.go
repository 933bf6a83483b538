package samples

import (
	"encoding/json"
	"encoding/xml"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

type row struct {
	Provider       string    `json:"provider"`
	Operation      string    `json:"operation"`
	Size           int       `json:"size"`
	Iterations     int       `json:"iterations"`
	Seconds        float64   `json:"seconds"`
	Latency        float64   `json:"latency_us"`
	LatencyKind    string    `json:"latency_kind"`
	BytesPerSec    float64   `json:"bytes_per_sec"`
	MessagesPerSec float64   `json:"messages_per_sec"`
	GbitsPerSec    float64   `json:"gbits_per_sec"`
	Min            float64   `json:"min_us"`
	P50            float64   `json:"p50_us"`
	P99            float64   `json:"p99_us"`
	P999           float64   `json:"p999_us"`
	Max            float64   `json:"max_us"`
	Pairs          []float64 `json:"pairs_gbits_per_sec"`
	Out            float64   `json:"out_gbits_per_sec"`
	Back           float64   `json:"back_gbits_per_sec"`
	ClientLoad     float64   `json:"client_cpu_percent"`
	ServerLoad     *float64  `json:"server_cpu_percent"`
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
	tableHead = regexp.MustCompile(`^Provider: \w+\n(.+\n)+Using \d+ processors\. Sender Frequency is \d+\n\n +Size +Iter +Latency +CPU +Bytes/Sec +Gb/s .*\n`)
	tableRow  = regexp.MustCompile(`^ +(\d+) +\d+ +\d+\.\d\d +\d+\.\d\d +\d+( +[\d.]+)+\n$`)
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
	for program, want := range map[string]struct {
		operation, latency string
		percentiles        bool
	}{
		"ndpingpong":            {"Send", "one_way", true},
		"ndrpingpong":           {"Write", "round_trip", true},
		"ndping":                {"Send", "per_message", false},
		"ndrping":               {"Write", "per_message", false},
		"ndrping -r":            {"Read", "per_message", true},
		"ndrping -r -q 1":       {"Read", "per_message", true},
		"ndrping --atomic -q 1": {"FetchAndAdd", "per_message", true},
	} {
		t.Run(program, func(t *testing.T) {
			rows := parseJSON(t, iwarp.bothEnds(t, program+" --json --size 8 --iters 100 --warmup 10").succeeds())
			wantSizes(t, rows, 8)
			r := rows[0]
			if r.Provider != "iwarp" || r.Operation != want.operation || r.LatencyKind != want.latency || r.Iterations != 100 || r.ServerLoad == nil ||
				!near(r.MessagesPerSec, 1e6/r.Latency) || !near(r.BytesPerSec, r.MessagesPerSec*8) || !near(r.GbitsPerSec, r.BytesPerSec*8/1e9) {
				t.Errorf("inconsistent row %+v", r)
			}
			inOrder := r.Min > 0 && slices.IsSorted([]float64{r.Min, r.P50, r.P99, r.P999, r.Max, 1.01e6 * r.Seconds})
			if inOrder != want.percentiles {
				t.Errorf("wrong percentiles in %+v", r)
			}
			// Where each iteration is timed alone, no median can exceed twice the mean.
			if want.percentiles && program != "ndrping -r" && r.P50 > 2.01*r.Latency {
				t.Errorf("the median does not fit the mean in %+v", r)
			}
		})
	}
}

func TestTheHeaderRepeatsTheSettingsAndTheColumnsFollowThem(t *testing.T) {
	for line, phrases := range map[string][]string{
		"ndpingpong": {
			`Settings: Sends in turns, 1 queue pair, polling, buffers on the Go heap\.\nSchedule: 3 iterations for each size, after 2 `,
			`Latency: one way.*\nUsing`, `Gb/s +Min +Median +p99 +p99\.9 +Max +Client% +Server%\n`,
		},
		"ndrpingpong --alloc --verify": {`mr\.Alloc, every byte checked`, `Latency: a full round trip`},
		"ndrping -b -q 4 -n 2 --pairs 2 --bidirectional": {
			`a stream of Writes, up to 4 outstanding, both directions at once, 2 queue pairs each, up to 2 SGEs a message, sleeping`,
			`perftest's -b, use --bidirectional`, `perftest's -q, use --pairs`, `perftest's -n, use --iters`,
			`Gb/s +Out +Back +Slowest +Fastest +Client% +Server%\n( +[\d.]+){12}\n`,
		},
		"ndrping -R": {`a stream of Reads`, `Min to Max are round trips`, `-R measures Read\. For perftest's -R, leave it out`},
	} {
		output := iwarp.bothEnds(t, line+" --size 64 --iters 3 --warmup 2").succeeds()
		wantSizes(t, parseTable(t, output), 64)
		for _, phrase := range phrases {
			expectMatch(t, output, phrase)
		}
	}
}

func TestALongRunShowsItsRateEverySecond(t *testing.T) {
	t.Parallel()
	_, client := iwarp.pair(t, "ndrping", "ndrping --duration 1h --size 64 --bidirectional --block --depth 1 --json")
	client.await(`(?s)( s: 64 bytes at [\d.]+ Gb/s, [1-9]\d* messages/s\n.*){2}`)
	fixture.Equal(t, "standard output", client.stdout.String(), "")
}

func TestPlotHasAPointForEachSize(t *testing.T) {
	file := filepath.Join(t.TempDir(), "sweep.svg")
	args := []string{"--size", "4K..32K", "--iters", "5", "--warmup", "0", "--plot"}
	program := testenv.Binary(t, "samples/ndpingpong")
	wantSizes(t, parseTable(t, startProgram(t, program, append(args, file)).succeeds()), 4<<10, 8<<10, 16<<10, 32<<10)
	text, err := os.ReadFile(file)
	fixture.Must(t, err)
	var svg struct {
		Lines []struct {
			Points string `xml:"points,attr"`
		} `xml:"g>polyline"`
	}
	fixture.Must(t, xml.Unmarshal(text, &svg))
	fixture.Equal(t, "lines: bandwidth, and three of latency", len(svg.Lines), 4)
	for _, line := range svg.Lines {
		expectMatch(t, line.Points, `^0,\S+ 116.7,\S+ 233.3,\S+ 350,\S+ $`)
	}
	startProgram(t, program, append(args, filepath.Join(file, "below"))).fails("below")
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
