//go:build linux

package main

import "github.com/netdirect-go/netdirect/internal/plot"

// writePlot draws each curve in a panel.
func writePlot(file string, curves []curve) error {
	figure := plot.Figure{
		Title:   "The plain program beside UCX, by message size",
		Caption: "Medians by message size, log-log",
		Legend:  []string{"netdirect, plain program", "UCX, the best build at each size"},
	}
	for _, c := range curves {
		var ours, theirs plot.Line
		for _, at := range c.points {
			ours = append(ours, plot.Point{Size: at.size, Value: median(at.ours()) * c.metric.scale})
			theirs = append(theirs, plot.Point{Size: at.size, Value: median(at.theirs()) * c.metric.scale})
		}
		panel := plot.Panel{Title: c.name, Unit: "million messages/s, higher is better", Lines: []plot.Line{ours, theirs}}
		if c.metric == latency {
			panel.Unit = "µs one way, lower is better"
		}
		figure.Panels = append(figure.Panels, panel)
	}
	return figure.WriteFile(file)
}
