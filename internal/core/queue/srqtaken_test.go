package queue

import (
	"math/rand/v2"
	"testing"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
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
