package transfer

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/test/internal/fixture"
	"github.com/netdirect-go/netdirect/transfer"
)

var (
	modelSeed   = flag.Uint64("seed", 1, "of the model test")
	modelEvents = flag.Int("events", 40, "how many faults the model test causes")
)

const modelWorkers = 6

// A world is a client with two rails to a puppet, to which faults happen. The puppet has two
// segments. Each time that one is exposed it is a byte longer, so its size tells its generation.
type world struct {
	t       *testing.T
	target  fixture.Target
	stripe  int // the bytes of a segment that one worker owns
	client  *transfer.Engine
	address string // to dial
	peer    *transfer.Peer
	proxy   *proxy // on the dialled rail; only for iwarp
	isOver  atomic.Bool
	calls   [3]atomic.Int64 // that succeeded, ran out of time, and were stale

	changing   sync.RWMutex // held while the puppet or a segment is replaced
	server     *puppet
	addresses  [2]string
	generation [2]atomic.Int64 // raised before a segment goes
	gone       [2]atomic.Int64 // those below this have gone
	restarts   atomic.Int64
	sent       []any // the messages that the present puppet has acknowledged
}

var segmentNames = [2]string{"heap", "alloc"}

func TestModel(t *testing.T) {
	eachProvider(t, func(t *testing.T, target fixture.Target) {
		needOwnNetwork(t)
		w := &world{t: t, target: target, stripe: scaled(target, 640*kib), addresses: [2]string{freeAddress(target), freeAddress(target)}}
		w.startServer()
		if w.address = w.addresses[0]; target.Transport == fixture.SoftIWARP {
			w.proxy = newProxy(t, w.address)
			w.address = w.proxy.address
		}
		w.client = newEngine(t, configOf(target))
		w.peer = dial(t, w.client, w.address)

		var running sync.WaitGroup
		defer running.Wait()
		defer w.isOver.Store(true)
		for n := range modelWorkers + 1 {
			random := rand.New(rand.NewPCG(*modelSeed, uint64(n)))
			running.Go(func() {
				work := (&worker{world: w, random: random, segment: n % 2, start: int64(n / 2 * w.stripe)}).work
				if n == modelWorkers {
					work = func() error { return w.sendMessages(random) }
				}
				if err := work(); err != nil {
					t.Errorf("seed %d, worker %d: %v", *modelSeed, n, err)
					w.isOver.Store(true)
				}
			})
		}
		random := rand.New(rand.NewPCG(*modelSeed, 99))
		for event := 0; event < scaled(target, *modelEvents) && !w.isOver.Load(); event++ {
			for before := w.calls[0].Load(); w.calls[0].Load() < before+3*modelWorkers && !w.isOver.Load(); {
				time.Sleep(time.Millisecond)
			}
			w.causeFault(random, event)
		}
		w.isOver.Store(true)
		running.Wait()
		w.audit()
		t.Logf("%d calls succeeded, %d ran out of time and %d were stale; %+v", w.calls[0].Load(), w.calls[1].Load(), w.calls[2].Load(), w.peer.Stats())
	})
}

func (w *world) startServer() {
	w.server = startPuppet(w.t, w.target.Provider, false)
	for segment := range segmentNames {
		w.expose(segment)
	}
	for i, address := range w.addresses {
		w.addresses[i] = w.server.do(w.t, "listen", address)
	}
}

func (w *world) baseSize() int64 { return int64(modelWorkers / 2 * w.stripe) }

func (w *world) expose(segment int) {
	generation := w.generation[segment].Load()
	w.gone[segment].Store(generation)
	w.server.do(w.t, "expose", segmentNames[segment], w.baseSize()+generation, segmentNames[segment])
}

// audit checks promises 5 and 7 at the puppet.
func (w *world) audit() {
	w.server.do(w.t, append([]any{"audit"}, w.sent...)...)
	w.sent = nil
}

func (w *world) causeFault(random *rand.Rand, event int) {
	const kinds = 10
	pause, segment, kind := time.Duration(random.IntN(60))*time.Millisecond, random.IntN(2), random.IntN(kinds)
	if event < 3 { // so that even a short run has a kill, a close and a stop
		kind = 2 * event
	}
	switch {
	case kind == 0:
		w.changing.Lock()
		defer w.changing.Unlock()
		w.audit()
		w.restarts.Add(1)
		w.generation[0].Add(1)
		w.generation[1].Add(1)
		if w.server.kill(); w.target.Transport == fixture.SharedMem { // Lent memory works until the death is noticed.
			fixture.Eventually(w.t, func() error {
				if slices.ContainsFunc(w.peer.Stats().Rails, func(r transfer.RailStats) bool { return r.State == up }) {
					return errors.New("a rail to the dead puppet is up")
				}
				return nil
			})
		}
		w.startServer()
		w.restarts.Add(1)
	case kind <= 3:
		w.changing.Lock()
		defer w.changing.Unlock()
		w.generation[segment].Add(1)
		w.server.do(w.t, "close", segmentNames[segment])
		w.expose(segment)
	case kind <= 5 || w.proxy == nil:
		w.server.stop(w.t)
		time.Sleep(pause)
		w.server.resume(w.t)
	case kind == 6:
		w.proxy.cut()
	default:
		w.proxy.hold(random.IntN(2) * 16 * kib)
		time.Sleep(2 * pause)
		w.proxy.release()
	}
}

// deadline is often short enough to end a call on its way.
func (w *world) deadline(random *rand.Rand) (context.Context, context.CancelFunc) {
	limit := fixture.Patience
	if random.IntN(2) == 0 {
		limit = time.Duration(random.Int64N(int64(50*time.Microsecond) << random.IntN(10)))
	}
	return context.WithTimeout(context.Background(), limit)
}

// isTimeout reports whether err is rightly that of a short deadline.
func isTimeout(ctx context.Context, began time.Time, err error) bool {
	return errors.Is(err, context.DeadlineExceeded) && ctx.Err() != nil && time.Since(began) < fixture.Patience
}

func (w *world) sendMessages(random *rand.Rand) error {
	for number := 0; !w.isOver.Load(); number++ {
		data, restarts, began := numbered(number, 4+random.IntN(w.stripe>>random.IntN(12))), w.restarts.Load(), time.Now()
		ctx, cancel := w.deadline(random)
		err := w.peer.Send(ctx, data)
		isExcused := isTimeout(ctx, began, err) || errors.Is(err, transfer.ErrStale) && w.restarts.Load() > 0
		cancel()
		clear(data)
		if err != nil && !isExcused {
			return err
		}
		w.changing.Lock()
		if err == nil && restarts%2 == 0 && restarts == w.restarts.Load() {
			w.sent = append(w.sent, number)
		}
		w.changing.Unlock()
		time.Sleep(time.Millisecond)
	}
	return nil
}

// A worker moves blocks in its own stripe of one segment, and knows what each byte may be. Those of
// the first segment have a Peer each, and often replace it. A new one is quick to fail its links for
// a deadline, which the shared one soon stops doing.
type worker struct {
	*world
	random  *rand.Rand
	segment int
	start   int64

	own        *transfer.Peer
	remote     *transfer.Remote
	size       int64    // of the segment that candidates is about
	candidates [][]byte // each byte is that of one of these; failed Writes add more
	buffers    [4][]byte
}

func (k *worker) work() error {
	for i := range k.buffers {
		k.buffers[i] = bytes.Repeat([]byte{poison}, k.stripe)
	}
	for round := 0; !k.isOver.Load(); round++ {
		step := k.call
		if k.remote == nil {
			step = k.open
		}
		buffer := k.buffers[round%len(k.buffers)]
		if bytes.Count(buffer, []byte{poison}) != len(buffer) {
			return errors.New("promise 1: a buffer was written to after its call")
		}
		if err := step(buffer); err != nil {
			return err
		}
	}
	return nil
}

func (k *worker) open([]byte) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), fixture.Patience)
	defer cancel()
	peer := k.peer
	if k.segment == 0 {
		k.own.Close()
		if k.own, err = k.client.Dial(ctx, k.address); err != nil && ctx.Err() == nil { // The puppet is restarting, or the proxy has cut in.
			time.Sleep(10 * time.Millisecond)
			return nil
		}
		peer = k.own
	}
	switch k.remote, err = peer.Open(ctx, segmentNames[k.segment]); {
	case errors.Is(err, transfer.ErrNoSegment):
		time.Sleep(time.Millisecond)
		return nil
	case k.remote.Size() != k.size:
		k.size, k.candidates = k.remote.Size(), [][]byte{make([]byte, k.stripe)}
	}
	return err
}

func (k *worker) call(buffer []byte) error {
	isWrite, size := k.random.IntN(2) == 0, 1+k.random.IntN(k.stripe>>k.random.IntN(8))
	if len(k.candidates) > 3 {
		isWrite, size = false, k.stripe
	}
	offset, data := k.random.IntN(k.stripe-size+1), buffer[:size]
	defer copy(data, bytes.Repeat([]byte{poison}, size))
	blocks := cut(k.random, size, 1+size>>k.random.IntN(7), func(offset, size int) []byte { return data[offset:][:size] })
	for i := range blocks {
		blocks[i].Offset += k.start + int64(offset)
	}
	move := k.remote.Read
	if isWrite {
		move = k.remote.Write
		copy(data, bytes.ReplaceAll(fixture.Pattern(k.random.IntN(1<<20), size), []byte{poison}, []byte{1}))
	}

	generation, began := k.remote.Size()-k.baseSize(), time.Now()
	wasGone := generation < k.gone[k.segment].Load()
	ctx, cancel := k.deadline(k.random)
	defer cancel()
	switch err := move(ctx, blocks...); {
	case errors.Is(err, transfer.ErrStale) && generation < k.generation[k.segment].Load():
		k.calls[2].Add(1)
		k.remote = nil
		return nil
	case isTimeout(ctx, began, err):
		if k.calls[1].Add(1); isWrite {
			k.candidates = append(k.candidates, slices.Clone(k.candidates[0]))
			copy(k.candidates[len(k.candidates)-1][offset:], data)
		}
		if k.segment == 0 && time.Since(began) > 20*time.Millisecond && k.random.IntN(16) < scaled(k.target, 8) {
			k.remote = nil
		}
		return nil
	case err != nil:
		return err
	case wasGone:
		return errors.New("promises 5 and 6: a call has succeeded on a segment that was gone")
	}
	k.calls[0].Add(1)
	return k.learn(isWrite, offset, data, generation)
}

// learn checks the bytes of a call that has succeeded. They may not change from then on.
func (k *worker) learn(isWrite bool, offset int, data []byte, generation int64) error {
	if !isWrite && !bytes.Equal(data, k.candidates[0][offset:][:len(data)]) {
		for i, b := range data {
			if !slices.ContainsFunc(k.candidates, func(c []byte) bool { return c[offset+i] == b }) {
				return fmt.Errorf("promises 1, 2 and 4: byte %d is %#x, and should be %#x", offset+i, b, k.candidates[0][offset+i])
			}
		}
	}
	for _, candidate := range k.candidates {
		copy(candidate[offset:], data)
	}
	if len(data) == k.stripe {
		k.candidates = k.candidates[:1]
	}
	if !isWrite || k.random.IntN(8) > 0 || !k.changing.TryRLock() {
		return nil
	}
	defer k.changing.RUnlock()
	if generation != k.generation[k.segment].Load() {
		return nil
	}
	sum, err := k.server.try("sum", segmentNames[k.segment], k.start+int64(offset), len(data))
	if err == nil && sum != sumOf(data) {
		err = errors.New("promise 2: a Write has succeeded before it landed")
	}
	return err
}
