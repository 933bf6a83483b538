package plot

import (
	"slices"
	"testing"
)

func TestAxesFitThePoints(t *testing.T) {
	for _, c := range []struct {
		line   Line
		points string
		ticks  []label
	}{
		{Line{{16 << 10, 10}, {8 << 10, 0}, {4 << 10, 1}}, "0,150 350,75 ", []label{{0, "4 KiB"}, {175, "8 KiB"}, {350, "16 KiB"}}},
		{Line{{8, 1}}, "0,150 ", []label{{0, "8 B"}, {350, "16 B"}}},
	} {
		f := newFrame(Panel{Lines: []Line{c.line}}, drawable(c.line), 0, 0)
		if f.Polylines[0] != c.points || !slices.Equal(f.XTicks, c.ticks) {
			t.Errorf("%v: got %q and %v, want %q and %v", c.line, f.Polylines, f.XTicks, c.points, c.ticks)
		}
	}
}
