//go:build linux && cgo

package ibv

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/internal/base/mutex"
	core "github.com/netdirect-go/netdirect/internal/core/device"
	"github.com/netdirect-go/netdirect/internal/core/queue"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/hardware"
	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/nopdriver"
	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/verbs"
)

// BenchmarkOverhead measures what the SDK adds to a post, with the public API in
// the path and a C function that does nothing in the place of the driver. Its
// ns/op is the post alone, and ns-over-cgo that less its share of a bare cgo call.
// Taking the result, less the call that polls, is ns-to-retire.
func BenchmarkOverhead(b *testing.B) {
	const chain = 16
	sges := []nd.SGE{{Buffer: make([]byte, 8), MemoryRegionToken: 1}}
	context := new(int)
	send := func(flags nd.OpFlags) func(*qp.QueuePair) error {
		return func(pair *qp.QueuePair) (err error) {
			for i := 0; i < benchDepth && err == nil; i++ {
				err = pair.Send(context, sges, flags)
			}
			return err
		}
	}
	b.Run("Send", func(b *testing.B) { measure(b, 1, send(0)) })
	b.Run("SendInline", func(b *testing.B) { measure(b, 1, send(nd.OpInline)) })
	b.Run("SendSilent", func(b *testing.B) { measure(b, 1, send(nd.OpSilentSuccess)) })
	b.Run("Receive", func(b *testing.B) {
		measure(b, 1, func(pair *qp.QueuePair) (err error) {
			for i := 0; i < benchDepth && err == nil; i++ {
				err = pair.Receive(context, sges)
			}
			return err
		})
	})
	b.Run("SendChainOf16", func(b *testing.B) {
		measure(b, chain, func(pair *qp.QueuePair) (err error) {
			for i := 1; i <= benchDepth && err == nil; i++ {
				flags := nd.OpDefer
				if i%chain == 0 {
					flags = 0
				}
				err = pair.Send(context, sges, flags)
			}
			return err
		})
	})
}

const benchDepth = 128

// measure alternates fill with bare calls, so that both see the same machine,
// and reports the median round.
func measure(b *testing.B, postsPerCall float64, fill func(*qp.QueuePair) error) {
	device := new(standIn)
	pair, results := device.connect(b)
	var taken [benchDepth]nd.Result
	rounds := b.N/benchDepth + 1
	posting, over, retiring := make([]float64, rounds), make([]float64, rounds), make([]float64, rounds)
	b.ReportAllocs()
	b.ResetTimer()
	for i := range rounds {
		start := time.Now()
		if err := fill(pair); err != nil {
			b.Fatal(err)
		}
		posted := time.Since(start)
		for range benchDepth {
			nopdriver.Call()
		}
		called := time.Since(start)
		device.finishAll()
		ready := time.Since(start)
		results.GetResults(taken[:])
		retiring[i] = float64(time.Since(start) - ready)
		posting[i], over[i] = float64(posted), float64(posted)-float64(called-posted)/postsPerCall
	}
	b.StopTimer()
	for unit, times := range map[string][]float64{"ns/op": posting, "ns-over-cgo": over, "ns-to-retire": retiring} {
		slices.Sort(times)
		b.ReportMetric(times[rounds/2]/benchDepth, unit)
	}
}

// A standIn is a provider with one real queue pair, and no device under it.
type standIn struct {
	wv.Provider
	pair  *queuePair
	queue standInQueue
}

type standInDevice struct {
	wv.Device
	provider *standIn
}

func (*standIn) Name() string { return "ibv" }

func (s *standIn) Open(netip.Addr, wv.Options, wv.DeviceOwner) (wv.Device, error) {
	return standInDevice{provider: s}, nil
}

func (standInDevice) Info() nd.AdapterInfo { return nd.AdapterInfo{} }

func (d standInDevice) CreateCompletionQueue(depth int, _ nd.Affinity, owner wv.CompletionQueueOwner) (wv.CompletionQueue, error) {
	c := new(completionQueue)
	c.Init(&d.provider.queue, owner, depth, hiddenRoom)
	return c, nil
}

// A standInQueue has the completions that finishAll has made.
type standInQueue struct {
	hardware.CQDriver
	mu          mutex.Mutex
	completions [benchDepth]hardware.Completion
	left        []hardware.Completion
}

func (*standInQueue) RequestEvent(nd.NotifyType) {}

func (q *standInQueue) TakeCompletions(batch *[hardware.PollBatch]hardware.Completion) int {
	q.mu.Lock()
	defer q.mu.Unlock()
	count := copy(batch[:], q.left)
	q.left = q.left[count:]
	return count
}

func (d standInDevice) CreateQueuePair(config wv.QueuePairConfig) (wv.QueuePair, error) {
	s := d.provider
	s.pair = newQueuePair(new(device), &config)
	s.pair.use(&deviceQP{QP: verbs.StandInQP(nopdriver.Address()), pair: s.pair, completions: s.pair.NewRoute(0)})
	return s.pair, nil
}

func (s *standIn) connect(b *testing.B) (*qp.QueuePair, *queue.CompletionQueue) {
	h, err := core.Open(s, netip.Addr{}, wv.Options{})
	if err != nil {
		b.Fatal(err)
	}
	results, err := queue.NewCompletionQueue(h, benchDepth, nd.Affinity{})
	if err != nil {
		b.Fatal(err)
	}
	pair, err := queue.NewPair(h, queue.PairConfig{
		ReceiveCQ: results, InitiatorCQ: results, ReceiveDepth: benchDepth, InitiatorDepth: benchDepth,
		MaxReceiveSge: 1, MaxInitiatorSge: 1, InlineSize: 64, MaxTransferLength: 1 << 20,
	})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(s.pair.qp.pins.Unpin)
	pair.Establish()
	return (*qp.QueuePair)(pair), results
}

// finishAll makes the completions that a device would.
func (s *standIn) finishAll() {
	const firstReceive = 2 << 32 // as a hardware.WorkID
	q, sends, receives := &s.queue, s.pair.Sends, s.pair.Receives
	made := q.completions[:0]
	for n := sends.Done; n != sends.Started; n++ {
		if hardware.IsSignalled(sends.At(n)) {
			made = append(made, hardware.Completion{ID: hardware.WorkID(uint32(n))})
		}
	}
	for n := receives.Done; n != receives.Started; n++ {
		made = append(made, hardware.Completion{ID: firstReceive | hardware.WorkID(uint32(n))})
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.left = made
}
