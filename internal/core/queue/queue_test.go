package queue

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/netdirect-go/netdirect/nd"
)

func sent(context any, status nd.Status) nd.Result {
	return nd.Result{RequestType: nd.RequestTypeSend, RequestContext: context, Status: status}
}

func wantResults(t *testing.T, got []nd.Result, want ...nd.Result) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("results (-want +got):\n%s", cmp.Diff(want, got))
	}
}

func TestResultsComeInPostingOrderWhoeverCompletesThem(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		depth := 1 + random.IntN(12)
		c := connect(t, depth, depth, false)
		var due []nd.Result // of the requests that are not silent
		for number := 0; number < 300 || len(due) > 0; {
			switch random.IntN(3) {
			case 0:
				flags := nd.OpFlags(random.IntN(2)) * nd.OpSilentSuccess
				if number < 300 && c.send(number, flags) == nil {
					if flags == 0 {
						due = append(due, sent(number, nd.Success))
					}
					number++
				}
				if len(due) > depth || c.pair.outstanding() > depth {
					t.Fatalf("seed %d: a queue of depth %d took more requests than that", seed, depth)
				}
			case 1:
				if count := random.IntN(c.pair.outstanding() + 1); random.IntN(2) == 0 {
					c.pair.ready += count
				} else {
					c.pair.complete(count, nil)
				}
			case 2:
				got := c.take(random.IntN(5))
				wantResults(t, got, due[:min(len(got), len(due))]...)
				due = due[len(got):]
			}
		}
		c.pair.complete(int(c.sends.Started-c.sends.Done), nil)
		for range depth {
			must(t, c.send(nil, 0))
		}
		wantStatus(t, c.send(nil, 0), nd.NoMoreEntries)
	}
}

func TestAPollerGetsResultsWithoutTheirBeingAnnounced(t *testing.T) {
	c := connect(t, 4, 4, false)
	for i := range 4 {
		must(t, c.send(i, 0))
	}
	c.pair.ready = 3
	wantResults(t, c.take(2), sent(0, nd.Success), sent(1, nd.Success))
	if c.cq.announced != 1 {
		t.Fatalf("%d results were announced, want only the one that did not fit", c.cq.announced)
	}
	c.pair.ready = 1
	wantResults(t, c.take(8), sent(2, nd.Success), sent(3, nd.Success))
}

func TestAPolledResultDoesNotOvertakeOneAnnouncedDuringThePoll(t *testing.T) {
	c := connect(t, 2, 2, false)
	must(t, c.send("older", 0))
	must(t, c.send("newer", 0))
	c.onPoll = func() {
		c.pair.complete(1, nil)
		c.pair.ready = 1
	}
	if results := c.take(2); len(results) != 2 || results[0].RequestContext != "older" {
		t.Fatalf("the results are %+v", results)
	}
}

func TestAResultThatAPollerTakesStillCompletesANotify(t *testing.T) {
	c := connect(t, 1, 1, false)
	var notify nd.Overlapped
	wantStatus(t, c.cq.NotifyAsync(nd.NotifyAny, &notify), nd.Pending)
	must(t, c.send(0, 0))
	c.pair.ready = 1
	wantResults(t, c.take(1), sent(0, nd.Success))
	must(t, notify.Err())
}

func TestOnlyTheFirstFailureOfAQueueKeepsItsStatus(t *testing.T) {
	c := connect(t, 5, 5, false)
	for i := range 5 {
		must(t, c.send(i, nd.OpSilentSuccess))
	}
	c.pair.complete(1, nil)
	c.sends.At(1).Fail(nd.AccessViolation)
	c.sends.At(3).Fail(nd.DataError)
	c.End(nd.Canceled)
	wantResults(t, c.take(5), sent(1, nd.AccessViolation), sent(2, nd.Canceled), sent(3, nd.Canceled), sent(4, nd.Canceled))
}

func TestOnlyAResultOverrunsAFullQueue(t *testing.T) {
	c := connect(t, 3, 1, false)
	for _, flags := range []nd.OpFlags{0, nd.OpSilentSuccess, 0} {
		must(t, c.send(nil, flags))
	}
	c.pair.complete(2, nil)
	must(t, c.cq.Err())
	c.pair.complete(1, nil)
	wantStatus(t, c.cq.Err(), nd.BufferOverflow)
}

func TestASharedReceiveCountsUntilItsResultIsTakenOrDropped(t *testing.T) {
	c := connect(t, 2, 2, true)
	fill := func(count int) {
		t.Helper()
		for range count {
			must(t, c.srq.Receive(nil, nil))
		}
		wantStatus(t, c.srq.Receive(nil, nil), nd.NoMoreEntries)
	}
	fill(2)
	c.receiveShared()
	fill(0)
	c.take(1)
	fill(1)
	must(t, c.cq.Close())
	fill(1)
}

func TestEachResultWakesOneSleeper(t *testing.T) {
	c := connect(t, 2, 2, false)
	sleeps := make([]nd.Overlapped, 4)
	for i := range sleeps {
		wantStatus(t, c.cq.sleepAsync(&sleeps[i]), nd.Pending)
	}
	must(t, c.send(nil, 0))
	must(t, c.send(nil, 0))
	c.pair.complete(2, nil)
	for i, want := range []nd.Status{nd.Success, nd.Success, nd.Pending, nd.Pending} {
		wantStatus(t, sleeps[i].Err(), want)
	}
}

func TestSharedResultsKeepTheirOrderBeyondThePairsFewSlots(t *testing.T) {
	const count = 3*sharedSlots + 1
	c := connect(t, count, count, true)
	var want []nd.Result
	for i := range count {
		must(t, c.srq.Receive(i, nil))
		want = append(want, nd.Result{RequestContext: i})
	}
	c.receiveShared()
	wantResults(t, c.take(count+1), want...)
}

func TestResultsOutliveTheirPair(t *testing.T) {
	c := connect(t, 2, 2, false)
	must(t, c.send("done", 0))
	must(t, c.send("outstanding", 0))
	c.pair.complete(1, nil)
	must(t, c.Pair.Close())
	wantResults(t, c.take(3), sent("done", nd.Success), sent("outstanding", nd.Canceled))
}
