//go:build linux

package main

import (
	"bytes"
	_ "embed"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"text/template"
)

// The layout, in pixels. A panel's origin is the top left corner of its axes.
const (
	plotColumns              = 2
	panelWidth, panelHeight  = 350, 150
	columnPitch, rowPitch    = 430, 230
	firstPanelX, firstPanelY = 60, 85
	sizeTickFactor           = 16
)

//go:embed plot.svg.tmpl
var plotSource string

var plotTemplate = template.Must(template.New("plot").Parse(plotSource))

type plot struct {
	Width, Height int
	Panels        []panel
}

type panel struct {
	Title, Unit         string
	X, Y, Width, Height int
	XTicks, YTicks      []tick
	Ours, Theirs        string // the points of a polyline
}

type tick struct {
	At    float64
	Label string
}

// writePlot draws each curve in a panel with two logarithmic axes.
func writePlot(file string, curves []curve) error {
	p := plot{Width: plotColumns * columnPitch}
	for i, c := range curves {
		x, y := firstPanelX+i%plotColumns*columnPitch, firstPanelY+i/plotColumns*rowPitch
		p.Panels = append(p.Panels, newPanel(c, x, y))
		p.Height = y + rowPitch - (rowPitch-panelHeight)/2
	}
	var svg bytes.Buffer
	if err := plotTemplate.Execute(&svg, p); err != nil {
		return err
	}
	return os.WriteFile(file, svg.Bytes(), 0o666)
}

func newPanel(c curve, x, y int) panel {
	p := panel{Title: c.name, Unit: "million messages/s, higher is better", X: x, Y: y, Width: panelWidth, Height: panelHeight}
	if c.metric == latency {
		p.Unit = "µs one way, lower is better"
	}
	var ours, theirs []float64
	for _, at := range c.points {
		ours = append(ours, median(at.ours())*c.metric.scale)
		theirs = append(theirs, median(at.theirs())*c.metric.scale)
	}
	both := slices.Concat(ours, theirs)
	lowest := int(math.Floor(math.Log10(slices.Min(both))))
	highest := int(math.Floor(math.Log10(slices.Max(both)))) + 1
	largest := max(largestSize, c.points[len(c.points)-1].size)
	xAxis := logAxis{1, float64(largest), 0, panelWidth}
	yAxis := logAxis{math.Pow10(lowest), math.Pow10(highest), panelHeight, 0}

	for size := 1; size <= largest; size *= sizeTickFactor {
		p.XTicks = append(p.XTicks, tick{xAxis.position(float64(size)), formatSize(size)})
	}
	for exponent := lowest; exponent <= highest; exponent++ {
		value := math.Pow10(exponent)
		p.YTicks = append(p.YTicks, tick{yAxis.position(value), strconv.FormatFloat(value, 'f', -1, 64)})
	}
	for i, at := range c.points {
		p.Ours += fmt.Sprintf("%g,%g ", xAxis.position(float64(at.size)), yAxis.position(ours[i]))
		p.Theirs += fmt.Sprintf("%g,%g ", xAxis.position(float64(at.size)), yAxis.position(theirs[i]))
	}
	return p
}

// A logAxis puts the value low at the pixel start, and high at end.
type logAxis struct{ low, high, start, end float64 }

// position is rounded to a tenth of a pixel.
func (a logAxis) position(value float64) float64 {
	share := math.Log(value/a.low) / math.Log(a.high/a.low)
	return math.Round(10*(a.start+share*(a.end-a.start))) / 10
}
