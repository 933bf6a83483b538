package transfer

import (
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/samples/internal/clock"
)

var (
	stream   = &Program{Name: "stream", Port: 1, MaxIterations: 100_000, Operation: Write, Latency: PerMessage}
	pingPong = &Program{Name: "pingPong", Port: 2, Latency: OneWay}
)

func scheduleOf(t *testing.T, line string) []Round {
	t.Helper()
	o, err := parseOptions(stream, strings.Fields(line), io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	return o.schedule()
}

func TestDefaultScheduleIsMicrosofts(t *testing.T) {
	rounds := scheduleOf(t, "-c host")
	if len(rounds) != 24 {
		t.Fatalf("got %d rounds, want a warm-up and 23 sizes", len(rounds))
	}
	for i, want := range map[int]Round{
		0:  {40, 1000, 0, true},
		1:  {1, 100_000, 0, false},
		15: {16 << 10, 100_000, 0, false},
		16: {32 << 10, 64_000, 0, false},
		23: {4 << 20, 500, 0, false},
	} {
		if rounds[i] != want {
			t.Errorf("round %d is %v, want %v", i, rounds[i], want)
		}
	}
}

func TestFlagsReplaceTheSchedule(t *testing.T) {
	for line, want := range map[string][]Round{
		"--size 16 --iters 1 --warmup 0": {{16, 1, 0, false}},
		"--size 1M --duration 3":         {{40, 1000, 0, true}, {1 << 20, 2000, 3 * time.Second, false}},
		"--atomic":                       {{8, 1000, 0, true}, {8, 100_000, 0, false}},
		"--size 1M,8 --warmup 3":         {{40, 3, 0, true}, {1 << 20, 2000, 0, false}, {8, 100_000, 0, false}},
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

func TestLapsTimeEveryIterationOnce(t *testing.T) {
	for _, iterations := range []int{1, 2, 10_000} {
		m := newMeter(Round{Size: 8, Iterations: iterations}, true)
		m.start(clock.Now(), 0)
		for i := range m.Limit {
			m.Lap(i)
		}
		m.LastLap()
		if got := m.latencies.TotalCount(); got != int64(iterations) {
			t.Errorf("of %d iterations, %d were timed", iterations, got)
		}
	}
}

func TestOneRequestIsTimedAtATimeAndFastOnesRarely(t *testing.T) {
	m := newMeter(Round{Size: 8}, true)
	if !m.StartTiming() || m.StartTiming() {
		t.Fatal("want the first request timed, and no other until its result")
	}
	time.Sleep(time.Millisecond)
	if m.StopTiming(1); !m.StartTiming() {
		t.Fatal("the request after a slow one is not timed")
	}
	m.StopTiming(1 << 30) // so many that each was fast
	skipped := 0
	for !m.StartTiming() {
		skipped++
	}
	if skipped != fastSampling-1 {
		t.Errorf("%d requests were skipped after a fast one, want %d", skipped, fastSampling-1)
	}
}

func TestARowAddsUpPairsAndDirections(t *testing.T) {
	latencies := newMeter(Round{Size: 1}, true).latencies
	for nanoseconds := range int64(2000) {
		_ = latencies.RecordValue(nanoseconds + 1)
	}
	got := newRow(pingPong, &Settings{}, "shm", outcome{
		round: Round{Size: 125_000}, // a megabit
		out:   []tally{{1000, time.Second}, {1000, 2 * time.Second}},
		back:  []tally{{3000, time.Second}, {5000, 2 * time.Second}},
		took:  4 * time.Second, latencies: latencies,
	})
	want := row{
		Provider: "shm", Operation: "Send", Size: 125_000, Iterations: 10_000, Seconds: 4, Latency: 300, LatencyKind: OneWay,
		BytesPerSec: 625e6, MessagesPerSec: 5000, GbitsPerSec: 5, Pairs: []float64{2, 1, 6, 5}, Out: 2, Back: 8,
		Percentiles: &Percentiles{0.0005, 0.5, 0.99, 0.999, 1},
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateApprox(1e-9, 0)); diff != "" {
		t.Error(diff)
	}
}

func TestAHelloCarriesEverySettingWithinInfiniBandsLimit(t *testing.T) {
	want := Settings{Read, 2, 3, 4, 5, true, true, true, true, true, nd.Rate(3)}
	sent := newHello(stream, 7, want)
	data := sent.prependTo([]byte("rest"))
	got, rest, err := parseHello(stream, data)
	if err != nil || got.settings() != want || string(rest) != "rest" || len(data) > 56 {
		t.Errorf("%d bytes gave %+v, %q and %v; want %+v", len(data), got, rest, err, want)
	}
	if _, _, err := parseHello(pingPong, data); err == nil {
		t.Error("another sample's hello passes")
	}
	if _, _, err := parseHello(stream, data[:9]); err == nil {
		t.Error("half a hello passes")
	}
}

func TestAServerRefusesSettingsOutOfRange(t *testing.T) {
	for _, spoil := range []func(*hello){
		func(h *hello) { h.Operation = FetchAndAdd + 1 },
		func(h *hello) { h.Operation = Send }, // which this program lacks
		func(h *hello) { h.SGEs = 0 },
		func(h *hello) { h.Pipeline = -1 },
		func(h *hello) { h.LargestSize = 0 },
		func(h *hello) { h.LargestSize = 1<<30 + 1 },
		func(h *hello) { h.Pairs = maxPairs + 1 },
		func(h *hello) { h.Pairs, h.LargestSize = 3, 1<<30 },
	} {
		h := newHello(stream, 7, Settings{Operation: Write, SGEs: 1, Pipeline: 1, LargestSize: 1, Pairs: 1})
		spoil(&h)
		if _, _, err := parseHello(stream, h.prependTo(nil)); nd.StatusOf(err) != nd.InvalidParameter {
			t.Errorf("%+v gave %v", h, err)
		}
	}
}

func TestTheClientsRateCapsAServerThatSendsData(t *testing.T) {
	const clients, own = nd.Rate(2), nd.Rate(3)
	for _, c := range []struct {
		program   *Program
		client    Settings
		own, want nd.Rate
	}{
		{stream, Settings{Operation: Write}, 0, 0},
		{stream, Settings{Operation: Read}, 0, clients},
		{stream, Settings{Operation: Read}, own, own},
		{stream, Settings{Operation: Write, Bidirectional: true}, 0, clients},
		{pingPong, Settings{}, 0, clients},
	} {
		c.client.Rate = clients
		if got := c.client.atServer(Settings{Rate: c.own}, c.program).Rate; got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
