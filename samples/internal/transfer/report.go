package transfer

import (
	"cmp"
	"encoding/json"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/samples/internal/cli"
)

// A report prints the client's rows, and keeps the plot up to date.
type report struct {
	*side
	columns []column
	rows    []row
}

type column struct {
	title           string
	width, decimals int
	value           func(*row) float64
}

// newReport prints the header. Its last three lines begin as Microsoft's do, for scripts that read them.
func (s *side) newReport() (*report, error) {
	r := &report{side: s, columns: s.chooseColumns()}
	if !s.json {
		fmt.Fprintf(s.output, "Provider: %s\nSettings: %s.\nSchedule: %s.\nLatency: %s.\n",
			s.adapter.Provider(), s.describeSettings(), s.describeSchedule(), s.describeLatency())
	}
	for _, note := range s.notes {
		s.notef("%s", note)
	}
	if limit := s.adapter.Info.MaxReadSge; s.SGEs > limit && s.program.offers(Read) && (s.Operation == Read || s.Verify) {
		s.notef("Note: this adapter's MaxReadSge is %d, so Reads use no more SGEs than that.", limit)
	}
	if !s.json {
		fmt.Fprintf(s.output, "Using %d processors. Sender Frequency is %d\n\n", runtime.NumCPU(), int64(time.Second))
		for _, c := range r.columns {
			fmt.Fprintf(s.output, " %*s", c.width, c.title)
		}
		fmt.Fprintln(s.output)
	}
	return r, r.plot() // so that a file that cannot be written fails the run now
}

func (s *side) describeSettings() string {
	words := s.settings.describe(s.program)
	if s.deviceName != "" {
		words += fmt.Sprintf(", from %v on %s", s.adapter.Local, s.deviceName)
	}
	if s.cpus != nil {
		words += fmt.Sprintf(", client on CPU %v", s.cpus)
	}
	if s.serverCPUs != nil {
		words += fmt.Sprintf(", server on CPU %v", s.serverCPUs)
	}
	return words
}

func (s *side) describeSchedule() string {
	length := "up to " + count(s.program.MaxIterations, "iteration")
	if s.duration > 0 {
		length = s.duration.String()
	} else if s.iterations > 0 {
		length = count(s.iterations, "iteration")
	}
	return fmt.Sprintf("%s for each size, after %s to warm up", length, count(s.warmup, "iteration"))
}

func (s *side) describeLatency() string {
	switch {
	case s.program.Latency == OneWay:
		return "one way, which is half a round trip, in microseconds"
	case s.program.Latency == RoundTrip:
		return "a full round trip, in microseconds"
	case s.program.timesRequests(&s.settings):
		return "the time per message, in microseconds; Min to Max are round trips, from a request's post to its result"
	}
	return "the time per message, in microseconds, which is neither one way nor a round trip"
}

// chooseColumns returns Microsoft's five columns, and those that apply to this run.
func (s *side) chooseColumns() (columns []column) {
	add := func(condition bool, more ...column) {
		if condition {
			columns = append(columns, more...)
		}
	}
	add(true,
		column{"Size", 9, 0, func(r *row) float64 { return float64(r.Size) }},
		column{"Iter", 9, 0, func(r *row) float64 { return float64(r.Iterations) }},
		column{"Latency", 9, 2, func(r *row) float64 { return r.Latency }},
		column{"CPU", 7, 2, func(r *row) float64 { return r.MachineLoad }},
		column{"Bytes/Sec", 11, 0, func(r *row) float64 { return r.BytesPerSec }},
		column{"Gb/s", 8, 3, func(r *row) float64 { return r.GbitsPerSec }})
	add(s.Bidirectional,
		column{"Out", 8, 3, func(r *row) float64 { return r.Out }},
		column{"Back", 8, 3, func(r *row) float64 { return r.Back }})
	add(s.Pairs > 1,
		column{"Slowest", 8, 3, func(r *row) float64 { return slices.Min(r.Pairs) }},
		column{"Fastest", 8, 3, func(r *row) float64 { return slices.Max(r.Pairs) }})
	add(s.program.timesRequests(&s.settings),
		column{"Min", 7, 2, func(r *row) float64 { return r.Min }},
		column{"Median", 7, 2, func(r *row) float64 { return r.P50 }},
		column{"p99", 7, 2, func(r *row) float64 { return r.P99 }},
		column{"p99.9", 8, 2, func(r *row) float64 { return r.P999 }},
		column{"Max", 8, 2, func(r *row) float64 { return r.Max }})
	add(true, column{"Client%", 7, 0, func(r *row) float64 { return r.ClientLoad }})
	add(!s.foreign, column{"Server%", 7, 0, func(r *row) float64 { return *r.ServerLoad }})
	return columns
}

func (r *report) add(figures row) (err error) {
	r.rows = append(r.rows, figures)
	if r.json {
		err = json.NewEncoder(r.output).Encode(figures)
	} else {
		var line []byte
		for _, c := range r.columns {
			line = fmt.Appendf(line, " %*.*f", c.width, c.decimals, c.value(&figures))
		}
		_, err = r.output.Write(append(line, '\n'))
	}
	return cmp.Or(outputError(err), r.plot())
}

func outputError(err error) error {
	if err != nil {
		return cli.Errorf(nd.Unsuccessful, "%v", err)
	}
	return nil
}
