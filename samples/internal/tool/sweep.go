package tool

import (
	"bytes"
	"runtime"
	"slices"
	"time"

	"github.com/netdirect-go/netdirect/samples/internal/cli"
)

// A Sweep is the schedule of the two samples that register memory.
type Sweep struct {
	Sizes      []int
	Iterations int // 0 leaves it to the program
}

// Declare sets the default sizes, and declares the flags that change the schedule.
func (s *Sweep) Declare(flags *cli.Flags, itersHelp string) {
	s.Sizes = cli.Doubling(1, 4<<20)
	flags.Sizes(&s.Sizes, "region")
	flags.Int(&s.Iterations, 1, "--iters N", itersHelp)
}

// Buffer returns memory for the largest size. It is touched, so that no
// registration pays for page faults.
func (s *Sweep) Buffer() []byte { return bytes.Repeat([]byte{1}, slices.Max(s.Sizes)) }

// PrintPreamble keeps the wording of Microsoft's samples, for scripts that read it.
func (r *Run) PrintPreamble(provider string) {
	r.Printf("Provider: %s\nUsing %d processors. Sender Frequency is %d\n", provider, runtime.NumCPU(), int64(time.Second))
}

// Microseconds returns the mean time of iterations that took total.
func Microseconds(total time.Duration, iterations int) float64 {
	return float64(total) / float64(time.Microsecond) / float64(iterations)
}
