package transfer

import "github.com/netdirect-go/netdirect/internal/plot"

// plot draws the rows so far, if --plot asks for that.
func (r *report) plot() error {
	if r.plotFile == "" {
		return nil
	}
	line := func(value func(*row) float64) (points plot.Line) {
		for i := range r.rows {
			points = append(points, plot.Point{Size: r.rows[i].Size, Value: value(&r.rows[i])})
		}
		return points
	}
	figure := plot.Figure{
		Title:   r.program.Name + " on " + r.adapter.Provider(),
		Caption: r.program.Name + " on " + r.adapter.Provider() + ", by message size, log-log",
		Footer:  r.settings.describe(r.program),
		Legend:  []string{"mean"},
	}
	bandwidth := plot.Panel{Title: "Bandwidth", Unit: "Gb/s, higher is better", Lines: []plot.Line{line(func(r *row) float64 { return r.GbitsPerSec })}}
	latency := plot.Panel{Title: "Latency", Unit: latencyUnits[r.program.Latency], Lines: []plot.Line{line(func(r *row) float64 { return r.Latency })}}
	if r.program.timesRequests(&r.settings) {
		figure.Legend = append(figure.Legend, "median", "p99")
		latency.Lines = append(latency.Lines, line(func(r *row) float64 { return r.P50 }), line(func(r *row) float64 { return r.P99 }))
		if !r.program.isPingPong() {
			latency.Unit = "µs: the mean per message, the others per round trip"
		}
	}
	figure.Panels = []plot.Panel{bandwidth, latency}
	return outputError(figure.WriteFile(r.plotFile))
}

var latencyUnits = map[LatencyKind]string{
	OneWay:     "µs one way, lower is better",
	RoundTrip:  "µs per round trip, lower is better",
	PerMessage: "µs per message, lower is better",
}
