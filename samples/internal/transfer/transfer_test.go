package transfer

import (
	"io"
	"slices"
	"strings"
	"testing"
	"time"
)

func scheduleOf(t *testing.T, line string) []Round {
	t.Helper()
	program := &Program{MaxIterations: 100_000}
	options, err := parseOptions(program, strings.Fields(line), io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	return slices.Collect((&Run{Options: options, program: program}).Rounds())
}

func TestDefaultScheduleIsMicrosofts(t *testing.T) {
	rounds := scheduleOf(t, "-c host")
	if len(rounds) != 24 {
		t.Fatalf("got %d rounds, want a warm-up and 23 sizes", len(rounds))
	}
	for i, want := range map[int]Round{
		0:  {40, 1000, true},
		1:  {1, 100_000, false},
		15: {16 << 10, 100_000, false},
		16: {32 << 10, 64_000, false},
		23: {4 << 20, 500, false},
	} {
		if rounds[i] != want {
			t.Errorf("round %d is %v, want %v", i, rounds[i], want)
		}
	}
}

func TestFlagsReplaceTheSchedule(t *testing.T) {
	for line, want := range map[string][]Round{
		"--size 16 --iters 1 --warmup 0": {{16, 1, false}},
		"--size 1M,8 --warmup 3":         {{40, 3, true}, {1 << 20, 2000, false}, {8, 100_000, false}},
	} {
		if got := scheduleOf(t, line); !slices.Equal(got, want) {
			t.Errorf("%q: got %v, want %v", line, got, want)
		}
	}
}

func TestShortenStaysWithinTheSchedule(t *testing.T) {
	for took, want := range map[time.Duration]int{0: 1000, time.Microsecond: 5000, 3 * time.Second: 10, time.Hour: 1} {
		if got := shorten(Round{Iterations: 5000}, Round{Iterations: 100}, took); got.Iterations != want {
			t.Errorf("after 100 iterations in %v: got %d, want %d", took, got.Iterations, want)
		}
	}
}

func TestLapsSampleTheWholeRound(t *testing.T) {
	var laps Laps
	for iterations, want := range map[int]int{1: 1, 2: 2, 4096: 4096, 4097: 1366, 100_000: 4000} {
		laps.reset(iterations)
		for i := range iterations {
			laps.Mark(i)
		}
		laps.finish()
		if len(laps.times) != want {
			t.Errorf("of %d iterations, %d were timed, want %d", iterations, len(laps.times), want)
		}
	}
}

func TestPercentiles(t *testing.T) {
	var laps Laps
	for i := range 200 {
		laps.times = append(laps.times, time.Duration(200-i))
	}
	laps.finish()
	if p50, p99 := laps.percentile(50), laps.percentile(99); p50 != 100 || p99 != 198 {
		t.Errorf("got %d and %d, want 100 and 198", p50, p99)
	}
}
