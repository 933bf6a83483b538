package stats

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/srq"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

type sample struct {
	name   string
	Labels map[string]string
	Value  string
}

// scrape has the metrics read by prom2json, which is Prometheus's own parser as a program.
// As a library, that would add protobuf to the module's requirements.
func scrape(t *testing.T) (samples []sample) {
	t.Helper()
	parser := exec.CommandContext(t.Context(), testenv.NeedProgram(t, "prom2json"))
	parser.Stdin, parser.Stderr = strings.NewReader(get(t, "format=prometheus", "text/plain; version=0.0.4")), os.Stderr
	output, err := parser.Output()
	fixture.Must(t, err)
	var families []struct {
		Name, Help, Type string
		Metrics          []sample
	}
	fixture.Must(t, json.Unmarshal(output, &families))
	seen := map[string]bool{}
	for _, f := range families {
		if f.Help == "" || f.Type != map[bool]string{true: "COUNTER", false: "GAUGE"}[strings.HasSuffix(f.Name, "_total")] || !strings.HasPrefix(f.Name, "netdirect_") {
			t.Errorf("%s is a %s with the help %q", f.Name, f.Type, f.Help)
		}
		for _, s := range f.Metrics {
			s.name = strings.TrimPrefix(f.Name, "netdirect_")
			series := fmt.Sprint(s.name, s.Labels)
			if seen[series] {
				t.Errorf("%s comes twice, which a server refuses", series)
			}
			seen[series], samples = true, append(samples, s)
		}
	}
	return samples
}

// valuesOf returns the samples of one adapter or connection, by their names and their other labels.
func valuesOf(t *testing.T, samples []sample, kind, id string) map[string]float64 {
	t.Helper()
	values := map[string]float64{}
	for _, s := range samples {
		series, isOfKind := strings.CutPrefix(s.name, kind+"_")
		if !isOfKind || s.Labels[kind] != id {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(s.Labels)) {
			if name != "adapter" && name != "connection" {
				series += " " + name + "=" + s.Labels[name]
			}
		}
		var err error
		values[series], err = strconv.ParseFloat(s.Value, 64)
		fixture.Must(t, err)
	}
	return values
}

func TestPrometheusReadsTheMetrics(t *testing.T) {
	fixture.Each(t, func(t *testing.T, target fixture.Target) {
		client, server := stall(t, target)
		sharer := server.NewEndOn(server.NewSRQ(srq.Config{Depth: 7}), qp.Config{})
		stats, samples := client.Stats(), scrape(t)
		got := valuesOf(t, samples, "connection", fmt.Sprint(stats.ID))
		number := ""
		if target.IsDevice() {
			number = fmt.Sprint(" number=", stats.Number)
		}
		want := map[string]float64{
			fmt.Sprintf("info label=%s local=%v%s owner=test peer=%v state=connected", shownName, stats.Local, number, stats.Peer): 1,

			"stalled_seconds": max(got["stalled_seconds"], stats.Stalled.Seconds()), "receive_idle_seconds": max(got["receive_idle_seconds"], stats.ReceiveIdle.Seconds()),
			"waits for=release": 1, "oldest_request type=Send": 1,
			"queue_depth queue=initiator": 3, "queue_depth queue=receive": 1,
			"outstanding_requests queue=initiator": 1, "outstanding_requests queue=receive": 1,
			"waiting_results queue=initiator": 0, "waiting_results queue=receive": 0,
			"finished_requests_total queue=initiator": 1, "finished_requests_total queue=receive": 0,
			"queue_full_total queue=initiator": 0, "queue_full_total queue=receive": 1,
		}
		if isSoftware(target) {
			want["late_receives_total"] = 0
		}
		fixture.Equal(t, "the connection's samples", got, want)
		fixture.Equal(t, "the depth of a shared queue", valuesOf(t, samples, "connection", fmt.Sprint(sharer.Stats().ID))["queue_depth queue=shared_receive"], 7)

		got = valuesOf(t, samples, "adapter", fmt.Sprint(find(getJSON(t, "").Connections, idOf(client))["adapter"]))
		fixture.Equal(t, "the connected queue pairs", got["queue_pairs state=connected"], 1)
		fixture.Equal(t, "whether the adapter shows the stall", got["stalled_seconds"] >= stats.Stalled.Seconds(), true)
		sent, isCounted := got["sent_messages_total"]
		fixture.Equal(t, "whether the adapter has counted its message", isCounted && sent == 1, isSoftware(target))
	})
}
