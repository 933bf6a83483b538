//go:build linux

package main

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"testing"

	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestThePlotHasAPanelWithLogarithmicAxesForEachCurve(t *testing.T) {
	c := curve{&curveRow{name: "a & b", metric: latency}, []point{pointAt(1, 0.1), pointAt(2*kib, 1), pointAt(4*mib, 1)}}
	file := filepath.Join(t.TempDir(), "plot.svg")
	fixture.Must(t, writePlot(file, []curve{c, c, c}))
	text, err := os.ReadFile(file)
	fixture.Must(t, err)
	var svg struct {
		Panels []struct {
			Lines []struct {
				Points string `xml:"points,attr"`
			} `xml:"polyline"`
		} `xml:"g"`
	}
	fixture.Must(t, xml.Unmarshal(text, &svg))
	const want = "0,150 175,75 350,75 "
	if len(svg.Panels) != 3 || svg.Panels[0].Lines[0].Points != want {
		t.Errorf("got %+v, want 3 panels with ours at %q", svg.Panels, want)
	}
}
