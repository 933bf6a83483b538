package conformance

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/cq"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// A waiterGroup is goroutines that each call Wait once, for one result.
type waiterGroup struct {
	t       testing.TB
	queue   *cq.CompletionQueue
	taken   chan nd.Result
	running sync.WaitGroup
}

// newWaiterGroup returns a group that may take up to capacity results that the
// test has not asked for. The waiters' contexts must end with the test.
func newWaiterGroup(t testing.TB, queue *cq.CompletionQueue, capacity int) *waiterGroup {
	g := &waiterGroup{t: t, queue: queue, taken: make(chan nd.Result, capacity)}
	t.Cleanup(g.running.Wait)
	return g
}

func (g *waiterGroup) add(ctx context.Context) { g.running.Go(func() { g.wait(ctx) }) }

func (g *waiterGroup) wait(ctx context.Context) {
	results := make([]nd.Result, 1)
	n, err := g.queue.Wait(ctx, results)
	switch {
	case n == 1 && err == nil:
		g.taken <- results[0]
	case n != 0 || !errors.Is(err, context.Canceled):
		g.t.Errorf("Wait returned %d and %v", n, err)
	}
}

// next returns the context of a result that a waiter has taken.
func (g *waiterGroup) next() any {
	g.t.Helper()
	select {
	case result := <-g.taken:
		must(g.t, result.Err())
		return result.RequestContext
	case <-time.After(fixture.Patience):
		g.t.Fatalf("no waiter took a result; GetResults finds %d", g.queue.GetResults(make([]nd.Result, cap(g.taken))))
		return nil
	}
}

// awaitAsleep returns once exactly count waiters are left and all of them are
// parked. It counts those of every group, so no other test may run.
func (g *waiterGroup) awaitAsleep(count int) {
	g.t.Helper()
	text := make([]byte, mib+count*4*kib)
	fixture.Eventually(g.t, func() error {
		all, asleep := 0, 0
		for stack := range strings.SplitSeq(string(text[:runtime.Stack(text, true)]), "\n\n") {
			if !strings.Contains(stack, "(*waiterGroup).wait(") {
				continue
			}
			all++
			if state, _, _ := strings.Cut(stack, "\n"); strings.Contains(state, "[select") || strings.Contains(state, "[chan receive") {
				asleep++
			}
		}
		if all != count || asleep != count {
			return fmt.Errorf("%d of %d waiters are asleep, want %d", asleep, all, count)
		}
		return nil
	})
}

func TestBurstOfResultsReachesAsManySleepingWaiters(t *testing.T) {
	fixture.EachAlone(t, func(t *testing.T, target fixture.Target) {
		waiters := rounds(target, 1000, 100)
		count := waiters / 2
		client, server := fixture.Pair(t, target, qp.Config{ReceiveQueueDepth: count, InitiatorQueueDepth: count})
		group := newWaiterGroup(t, server.ReceiveCQ, waiters)
		// As many waiters stay as there are results. The others leave during the burst.
		var cancels []context.CancelFunc
		for i := range count {
			ctx, cancel := context.WithCancel(t.Context())
			cancels = append(cancels, cancel)
			group.add(ctx)
			group.add(t.Context())
			must(t, server.Receive(i, nil))
		}
		group.awaitAsleep(waiters)
		for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(count) {
			must(t, client.Send(nil, nil, 0))
			cancels[i]()
		}
		seen := map[any]bool{}
		for range count {
			seen[group.next()] = true
		}
		fixture.Equal(t, "distinct results", len(seen), count)
		server.ExpectNothing()
	})
}

// No later result follows that could make up for a lost wake-up.
func TestResultIsNotStrandedByAWaiterThatLeavesAsItIsWoken(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		const waiters, longestDelay = 5, 200 * time.Microsecond
		client, server := fixture.Pair(t, target, qp.Config{})
		group, random := newWaiterGroup(t, server.ReceiveCQ, waiters), rand.New(rand.NewPCG(2, 2))
		for round := range rounds(target, 100, 20) {
			staying, endRound := context.WithCancel(t.Context())
			leaving, leave := context.WithCancel(staying)
			for i := range waiters {
				if i == round%waiters {
					group.add(staying)
				} else {
					group.add(leaving)
				}
			}
			must(t, server.Receive(round, nil))
			time.Sleep(time.Millisecond) // This makes it likely that they sleep; either way must pass.
			must(t, client.Send(round, nil, 0))
			for begin, delay := time.Now(), time.Duration(random.Int64N(int64(longestDelay))); time.Since(begin) < delay; {
				runtime.Gosched()
			}
			leave()
			fixture.Equal[any](t, "the result", group.next(), round)
			endRound()
			group.running.Wait()
			client.Expect(sent(round))
		}
	})
}

func eachBenchmarkTarget(b *testing.B, counts []int, benchmark func(*testing.B, fixture.Target, int)) {
	for _, target := range fixture.Targets() {
		if target.Name != target.Provider && !target.IsDevice() {
			continue // It is another mode of a software provider.
		}
		for _, count := range counts {
			b.Run(fmt.Sprint(target.Name, "/", count), func(b *testing.B) { benchmark(b, target, count) })
		}
	}
}

// The cost of a message should not depend on the number of waiters.
func BenchmarkMessageAmongWaiters(b *testing.B) {
	eachBenchmarkTarget(b, []int{1, 1000}, func(b *testing.B, target fixture.Target, waiters int) {
		client, server := fixture.Pair(b, target, qp.Config{})
		group := newWaiterGroup(b, server.ReceiveCQ, waiters)
		for range waiters {
			group.add(b.Context())
		}
		group.awaitAsleep(waiters)
		for b.Loop() {
			must(b, server.Receive(nil, nil))
			must(b, client.Send(nil, nil, 0))
			group.next()
			client.Expect(sent(nil))
			group.add(b.Context())
		}
	})
}

// The cost of a Notify should not depend on the number that are pending.
func BenchmarkPendingNotifys(b *testing.B) {
	eachBenchmarkTarget(b, []int{1000, 10000}, func(b *testing.B, target fixture.Target, count int) {
		queue := fixture.Open(b, target).NewCQ(0)
		for b.Loop() {
			pending := make([]nd.Overlapped, count)
			for i := range pending {
				if err := queue.NotifyAsync(nd.NotifyAny, &pending[i]); !errors.Is(err, nd.Pending) {
					b.Fatal(err)
				}
			}
			must(b, queue.CancelOverlappedRequests())
		}
		b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*count), "ns/Notify")
	})
}
