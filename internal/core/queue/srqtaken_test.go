package queue

import (
	"math/rand/v2"
	"runtime"
	"testing"
	"weak"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

func TestTakenResultsAreCountedOnceWhicheverPairHasThem(t *testing.T) {
	const seed, steps = 1, 100_000
	random := rand.New(rand.NewPCG(seed, 0))
	var (
		count     takenCount
		queues    [3]wv.WorkQueue
		announced int
		want      int64
	)
	for step := range steps {
		w := &queues[random.IntN(len(queues))]
		switch action, held := random.IntN(6), w.Posted-w.Retired; {
		case action < 2:
			w.Posted++
			count.noteReceive(w)
		case action == 2 && held > 0:
			delivered := 1 + random.Uint64N(held)
			count.addDelivered(w, delivered)
			cpu.Publish(&w.Retired, w.Retired+delivered)
			want += int64(delivered)
		case action == 3:
			announced, w.Retired = announced+int(held), w.Posted
		case action == 4:
			count.add(announced)
			want, announced = want+int64(announced), 0
		case action == 5:
			count.offer(nil)
		}
		if got := count.load(); got != want {
			t.Fatalf("seed %d, step %d: the count is %d, and %d results are taken", seed, step, got, want)
		}
	}
}

func TestASharedQueueKeepsNoClosedPairAlive(t *testing.T) {
	c := connect(t, 4, 4, true)
	first := c.pair
	var contexts []weak.Pointer[[64]byte]
	for range 3 {
		context := new([64]byte)
		contexts = append(contexts, weak.Make(context))
		other, err := NewPair(c.adapter, PairConfig{ReceiveCQ: c.cq, InitiatorCQ: c.cq, SRQ: c.srq, Context: context})
		must(t, err)
		must(t, c.srq.Receive(nil, nil))
		c.srq.mu.Lock()
		c.srq.Take(c.shared[len(c.shared)-1], c.pair.Receives)
		c.srq.mu.Unlock()
		must(t, other.Close())
		c.pair = first
		c.cq.GetResults(make([]nd.Result, 1))
	}
	runtime.GC()
	for i, context := range contexts {
		if context.Value() != nil {
			t.Errorf("the context of closed pair %d is still alive", i)
		}
	}
}
