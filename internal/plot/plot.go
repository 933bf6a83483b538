// Package plot draws figures by message size as SVG, for the samples and the benchmark.
package plot

import (
	"bytes"
	"cmp"
	_ "embed"
	"fmt"
	"math"
	"math/bits"
	"os"
	"slices"
	"strconv"
	"text/template"
)

// A Figure is a grid of panels, each with two logarithmic axes.
type Figure struct {
	Title           string   // not drawn, but shown by browsers
	Caption, Footer string   // in the top right corner, and below the panels
	Legend          []string // names the lines of every panel, in their order; at most three
	Panels          []Panel
}

// A Panel holds lines of one unit. It is left out if they have no points.
type Panel struct {
	Title, Unit string
	Lines       []Line
}

// A Line is points in any order.
type Line []Point

// A Point is left out unless its value is above zero.
type Point struct {
	Size  int
	Value float64
}

// The layout, in pixels. A panel's origin is the top left corner of its axes.
const (
	columns                  = 2
	panelWidth, panelHeight  = 350, 150
	columnPitch, rowPitch    = 430, 230
	firstPanelX, firstPanelY = 60, 85
	keyWidth, letterWidth    = 60, 6.5 // of an entry of the legend
	maxSizeSteps             = 6       // between the ticks of an axis
)

//go:embed figure.svg.tmpl
var source string

var svg = template.Must(template.New("figure").Parse(source))

// A layout is a figure with the position of everything in it.
type layout struct {
	Figure
	Width, Height int
	Keys          []label
	Frames        []frame
}

type frame struct {
	Panel
	X, Y, Width, Height int
	XTicks, YTicks      []label
	Polylines           []string
}

type label struct {
	At    float64
	Label string
}

// WriteFile replaces a file with the figure.
func (f Figure) WriteFile(name string) error {
	l := layout{Figure: f, Width: columns * columnPitch, Height: firstPanelY}
	at := float64(firstPanelX)
	for _, name := range f.Legend {
		l.Keys = append(l.Keys, label{at, name})
		at += keyWidth + letterWidth*float64(len(name))
	}
	for _, panel := range f.Panels {
		if points := drawable(slices.Concat(panel.Lines...)); len(points) > 0 {
			x, y := firstPanelX+len(l.Frames)%columns*columnPitch, firstPanelY+len(l.Frames)/columns*rowPitch
			l.Frames = append(l.Frames, newFrame(panel, points, x, y))
			l.Height = y + rowPitch - (rowPitch-panelHeight)/2
		}
	}
	var text bytes.Buffer
	if err := svg.Execute(&text, l); err != nil {
		return err
	}
	return os.WriteFile(name, text.Bytes(), 0o666)
}

// drawable returns the points that a logarithmic axis can show, by ascending size.
func drawable(line Line) Line {
	line = slices.DeleteFunc(slices.Clone(line), func(p Point) bool { return p.Value <= 0 })
	slices.SortStableFunc(line, func(a, b Point) int { return cmp.Compare(a.Size, b.Size) })
	return line
}

// newFrame fits the axes to all points of a panel: sizes to powers of two, and values to powers of ten.
func newFrame(panel Panel, all Line, x, y int) frame {
	f := frame{Panel: panel, X: x, Y: y, Width: panelWidth, Height: panelHeight}

	first := bits.Len(uint(all[0].Size)) - 1
	last := max(bits.Len(uint(all[len(all)-1].Size-1)), first+1)
	xAxis := logAxis{math.Exp2(float64(first)), math.Exp2(float64(last)), 0, panelWidth}
	for exponent := first; exponent <= last; exponent += (last-first-1)/maxSizeSteps + 1 {
		f.XTicks = append(f.XTicks, label{xAxis.position(math.Exp2(float64(exponent))), FormatSize(1 << exponent)})
	}

	byValue := func(a, b Point) int { return cmp.Compare(a.Value, b.Value) }
	lowest := int(math.Floor(math.Log10(slices.MinFunc(all, byValue).Value)))
	highest := int(math.Floor(math.Log10(slices.MaxFunc(all, byValue).Value))) + 1
	yAxis := logAxis{math.Pow10(lowest), math.Pow10(highest), panelHeight, 0}
	for exponent := lowest; exponent <= highest; exponent++ {
		value := math.Pow10(exponent)
		f.YTicks = append(f.YTicks, label{yAxis.position(value), strconv.FormatFloat(value, 'f', -1, 64)})
	}

	for _, line := range panel.Lines {
		var points []byte
		for _, p := range drawable(line) {
			points = fmt.Appendf(points, "%g,%g ", xAxis.position(float64(p.Size)), yAxis.position(p.Value))
		}
		f.Polylines = append(f.Polylines, string(points))
	}
	return f
}

// A logAxis puts the value low at the pixel start, and high at end.
type logAxis struct{ low, high, start, end float64 }

// position is rounded to a tenth of a pixel.
func (a logAxis) position(value float64) float64 {
	share := math.Log(value/a.low) / math.Log(a.high/a.low)
	return math.Round(10*(a.start+share*(a.end-a.start))) / 10
}

// FormatSize never rounds, so that the size can be measured again.
func FormatSize(size int) string {
	const kib, mib = 1 << 10, 1 << 20
	switch {
	case size%mib == 0:
		return fmt.Sprintf("%d MiB", size/mib)
	case size%kib == 0:
		return fmt.Sprintf("%d KiB", size/kib)
	}
	return fmt.Sprintf("%d B", size)
}
