package transfer

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"github.com/netdirect-go/netdirect/samples/internal/clock"
)

const (
	// Progress reads the clock about this often, which a fast stream does not notice.
	checkInterval = 200 * time.Microsecond
	// If the rate drops, these bound how late the next reading comes.
	maxStride, maxStrideBytes = 4096, 4 << 20

	// Timing a request costs two readings of the clock. Of requests that take less
	// than this each, only one in fastSampling is timed.
	fastRequest  = time.Microsecond
	fastSampling = 64
)

// A Meter ends one initiator's round, and takes its figures. It is for that initiator's goroutine.
type Meter struct {
	// Limit is the number of iterations to start. It drops to 1 when a round's time is up.
	Limit int

	nextCheck         int // the count at which Progress reads the clock
	stride, maxStride int
	checked, deadline time.Duration
	published         atomic.Int64 // iterations that have completed, for other goroutines

	latencies *hdrhistogram.Histogram // in nanoseconds; nil if nothing is timed
	since     time.Duration           // when the lap or the timed request began
	head      time.Duration           // from the start to the first lap
	skip      int                     // requests to leave untimed, or -1 while one is timed

	_ [64]byte // keeps the next meter off this one's cache lines
}

// Counted returns a meter that allows n iterations and measures nothing.
func Counted(n int) *Meter { return &Meter{Limit: n, nextCheck: math.MaxInt} }

func newMeter(round Round, timed bool) *Meter {
	m := &Meter{Limit: round.Iterations, stride: 1, maxStride: max(1, min(maxStride, maxStrideBytes/round.Size))}
	if timed {
		const significantDigits = 3
		m.latencies = hdrhistogram.New(1, int64(time.Hour), significantDigits)
	}
	return m
}

// start takes the time at which the round began, and its duration or 0.
func (m *Meter) start(began, duration time.Duration) {
	m.deadline = math.MaxInt64
	if duration > 0 {
		m.Limit, m.deadline = math.MaxInt, began+min(duration, m.deadline-began)
	}
	m.checked = clock.Now()
	m.since = m.checked
}

// Progress notes how many iterations have completed.
func (m *Meter) Progress(completed int) {
	if completed >= m.nextCheck {
		m.check(completed)
	}
}

func (m *Meter) check(completed int) {
	now := clock.Now()
	if now-m.checked < checkInterval {
		m.stride = min(2*m.stride, m.maxStride)
	} else {
		m.stride = max(m.stride/2, 1)
	}
	m.checked, m.nextCheck = now, completed+m.stride
	m.published.Store(int64(completed))
	if now >= m.deadline {
		m.Limit = 1
	}
}

// Lap times a ping-pong from one ping to the next. Call it after posting that of iteration i,
// when the clock costs nothing because the initiator must wait anyway.
func (m *Meter) Lap(i int) {
	now := clock.Now()
	if i == 0 {
		m.head = now - m.since
	} else {
		m.record(now - m.since)
	}
	m.since = now
	m.Progress(i)
}

// LastLap follows the last pong. The wait for that and the posting of the first ping make a lap.
func (m *Meter) LastLap() { m.record(m.head + clock.Now() - m.since) }

// StartTiming reports whether it has started to time a request that is about to be posted.
func (m *Meter) StartTiming() bool {
	if m.latencies == nil || m.skip < 0 {
		return false
	}
	if m.skip > 0 {
		m.skip--
		return false
	}
	m.skip, m.since = -1, clock.Now()
	return true
}

// StopTiming follows the result of the timed request, one of depth that were outstanding.
func (m *Meter) StopTiming(depth int) {
	latency := clock.Now() - m.since
	m.record(latency)
	if m.skip = 0; latency < time.Duration(depth)*fastRequest {
		m.skip = fastSampling - 1
	}
}

func (m *Meter) record(latency time.Duration) {
	_ = m.latencies.RecordValue(int64(min(latency, time.Hour))) // fails only out of range
}
