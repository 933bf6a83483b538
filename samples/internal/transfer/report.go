package transfer

import (
	"encoding/json"
	"fmt"
	"runtime"
	"time"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/samples/internal/cli"
)

type row struct {
	Provider       string   `json:"provider"`
	Size           int      `json:"size"`
	Iterations     int      `json:"iterations"`
	Latency        float64  `json:"latency_us"`
	BytesPerSec    float64  `json:"bytes_per_sec"`
	MessagesPerSec float64  `json:"messages_per_sec"`
	P50            *float64 `json:"p50_us,omitempty"`
	P99            *float64 `json:"p99_us,omitempty"`
}

// printHeader keeps the wording of Microsoft's samples, for scripts that read it.
func (r *Run) printHeader() {
	if r.json {
		return
	}
	fmt.Fprintf(r.output, "Provider: %s\n", r.provider)
	fmt.Fprintf(r.output, "Using %d processors. Sender Frequency is %d\n\n", runtime.NumCPU(), int64(time.Second))
	fmt.Fprintf(r.output, " %9s %9s %9s %7s %11s\n", "Size", "Iter", "Latency", "CPU", "Bytes/Sec")
}

func (r *Run) printRow(round Round, took time.Duration, load float64) error {
	perMessage := func(iteration time.Duration) *float64 {
		microseconds := float64(iteration) / float64(r.program.Messages) / 1e3
		return &microseconds
	}
	rate := float64(round.Iterations) * float64(r.program.Messages) / took.Seconds()
	figures := row{
		Provider:       r.provider,
		Size:           round.Size,
		Iterations:     round.Iterations,
		Latency:        1e6 / rate,
		BytesPerSec:    rate * float64(round.Size),
		MessagesPerSec: rate,
	}
	if len(r.Laps.times) > 0 {
		figures.P50, figures.P99 = perMessage(r.Laps.percentile(50)), perMessage(r.Laps.percentile(99))
	}

	var err error
	if r.json {
		err = json.NewEncoder(r.output).Encode(figures)
	} else {
		_, err = fmt.Fprintf(r.output, " %9d %9d %9.2f %7.2f %11.0f\n",
			figures.Size, figures.Iterations, figures.Latency, load, figures.BytesPerSec)
	}
	if err != nil {
		return cli.Errorf(nd.Unsuccessful, "%v", err)
	}
	return nil
}
