package main

import (
	"fmt"
	"os"
	"time"
)

// A progress is one line that rewrites itself. It is nil where there is no terminal.
type progress struct {
	terminal     *os.File
	size         int64 // 0 if unknown
	start, shown time.Time
}

const progressWidth = 50

func newProgress(to *os.File, size int64) *progress {
	if info, err := to.Stat(); err != nil || info.Mode()&os.ModeCharDevice == 0 {
		return nil
	}
	return &progress{terminal: to, size: size, start: time.Now()}
}

func (p *progress) show(done uint64) {
	if p == nil || time.Since(p.shown) < 100*time.Millisecond {
		return
	}
	p.shown = time.Now()
	line := inUnits(float64(done))
	if p.size > 0 {
		line += fmt.Sprintf(" of %s (%.0f%%)", inUnits(float64(p.size)), 100*float64(done)/float64(p.size))
	}
	line += ", " + inUnits(float64(done)/max(time.Since(p.start), time.Millisecond).Seconds()) + "/s"
	fmt.Fprintf(p.terminal, "\r%-*s", progressWidth, line)
}

func (p *progress) erase() {
	if p != nil {
		fmt.Fprintf(p.terminal, "\r%*s\r", progressWidth, "")
	}
}

func inUnits(bytes float64) string {
	units := []string{"B", "KiB", "MiB", "GiB", "TiB"}
	for bytes >= 1024 && len(units) > 1 {
		bytes, units = bytes/1024, units[1:]
	}
	return fmt.Sprintf("%.1f %s", bytes, units[0])
}
