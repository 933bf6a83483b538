package transfer

import (
	"slices"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// An outcome is what was measured in a round.
type outcome struct {
	round     Round
	out, back []tally       // of the client's initiators, and of the server's
	took      time.Duration // for all of them
	latencies *hdrhistogram.Histogram

	machineLoad, clientLoad float64
	serverLoad              *float64 // nil if the server is foreign
}

// A row holds the figures of one size. Its rates and its count are sums over all queue pairs.
type row struct {
	Provider       string      `json:"provider"`
	Operation      string      `json:"operation"`
	Size           int         `json:"size"`
	Iterations     int         `json:"iterations"`
	Seconds        float64     `json:"seconds"`
	Latency        float64     `json:"latency_us"`
	LatencyKind    LatencyKind `json:"latency_kind"`
	BytesPerSec    float64     `json:"bytes_per_sec"`
	MessagesPerSec float64     `json:"messages_per_sec"`
	GbitsPerSec    float64     `json:"gbits_per_sec"`
	*Percentiles

	Pairs []float64 `json:"pairs_gbits_per_sec,omitempty"` // the client's first; empty for one connection
	Out   float64   `json:"out_gbits_per_sec,omitempty"`   // with --bidirectional, the client's initiators
	Back  float64   `json:"back_gbits_per_sec,omitempty"`  // and the server's

	MachineLoad float64  `json:"cpu_percent"`
	ClientLoad  float64  `json:"client_cpu_percent"`
	ServerLoad  *float64 `json:"server_cpu_percent,omitempty"`
}

// Percentiles are those of single iterations, in microseconds.
type Percentiles struct {
	Min  float64 `json:"min_us"`
	P50  float64 `json:"p50_us"`
	P99  float64 `json:"p99_us"`
	P999 float64 `json:"p999_us"`
	Max  float64 `json:"max_us"`
}

func newRow(program *Program, settings *Settings, provider string, o outcome) row {
	messages := float64(program.messages())
	gbits := func(tallies ...tally) float64 {
		return gigabits(messages*float64(sum(tallies).Iterations)/longest(tallies).Seconds(), o.round.Size)
	}
	all := slices.Concat(o.out, o.back)
	total := sum(all)
	rate := messages * float64(total.Iterations) / o.took.Seconds()
	r := row{
		Provider:       provider,
		Operation:      settings.Operation.String(),
		Size:           o.round.Size,
		Iterations:     total.Iterations,
		Seconds:        o.took.Seconds(),
		Latency:        1e6 * total.Took.Seconds() / float64(total.Iterations) / messages,
		LatencyKind:    program.Latency,
		BytesPerSec:    rate * float64(o.round.Size),
		MessagesPerSec: rate,
		GbitsPerSec:    gigabits(rate, o.round.Size),
		MachineLoad:    o.machineLoad,
		ClientLoad:     o.clientLoad,
		ServerLoad:     o.serverLoad,
	}
	if h := o.latencies; h != nil {
		micro := func(nanoseconds int64) float64 { return float64(nanoseconds) / 1e3 / messages }
		at := func(percentile float64) float64 { return micro(h.ValueAtPercentile(percentile)) }
		r.Percentiles = &Percentiles{micro(h.Min()), at(50), at(99), at(99.9), micro(h.Max())}
	}
	if len(all) > 1 {
		for _, t := range all {
			r.Pairs = append(r.Pairs, gbits(t))
		}
	}
	if len(o.back) > 0 {
		r.Out, r.Back = gbits(o.out...), gbits(o.back...)
	}
	return r
}

func gigabits(messagesPerSec float64, size int) float64 {
	return messagesPerSec * float64(size) * 8 / 1e9
}

func sum(tallies []tally) (total tally) {
	for _, t := range tallies {
		total = tally{total.Iterations + t.Iterations, total.Took + t.Took}
	}
	return total
}

func longest(tallies []tally) (took time.Duration) {
	for _, t := range tallies {
		took = max(took, t.Took)
	}
	return took
}
