package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"testing"

	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// The figures depend on the machine, so this checks only that they are there.
func TestPrintsItsFigure(t *testing.T) {
	for _, transport := range []string{"tcp", "iwarp"} {
		for work, key := range map[string]string{"roundtrip": "latency_us", "stream": "bytes_per_sec", "churn": "cpu_us", "many": "close_cpu_us", "calls": "calls_per_sec"} {
			command := exec.CommandContext(fixture.Context(t), testenv.Binary(t, "test/bench/netbench"),
				"-transport", transport, "-work", work, "-time", "10ms", "-connections", "10")
			command.Stderr = os.Stderr
			output, err := command.Output()
			fixture.Must(t, err)
			var got figures
			fixture.Must(t, json.Unmarshal(output, &got))
			if figure, _ := got[key].(float64); figure <= 0 || got["transport"] != transport {
				t.Errorf("%s on %s prints %s, want a positive %s", work, transport, output, key)
			}
		}
	}
}
