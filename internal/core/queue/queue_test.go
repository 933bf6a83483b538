package queue

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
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

func TestResultsComeInPostingOrderHoweverRequestsComplete(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		depth := 1 + random.IntN(12)
		c := connect(t, depth, depth, false)
		var due []nd.Result // of the requests that are not silent
		for number := 0; number < 300 || len(due) > 0; {
			switch posted := c.pair.posted; random.IntN(3) {
			case 0:
				flags := nd.OpFlags(random.IntN(2)) * nd.OpSilentSuccess
				if number < 300 && c.send(number, flags) == nil {
					if flags == 0 {
						due = append(due, sent(number, nd.Success))
					}
					number++
				}
				if len(due) > depth || len(c.pair.posted) > depth {
					t.Fatalf("seed %d: a queue of depth %d took more requests than that", seed, depth)
				}
			case 1:
				count := random.IntN(len(posted) + 1)
				if len(c.pair.ready) > 0 || random.IntN(2) == 0 {
					slices.SortFunc(posted, func(a, b *wv.Request) int { return slotOf(a).context.(int) - slotOf(b).context.(int) })
					c.pair.completeOnPoll(posted[:count]...)
				} else {
					random.Shuffle(len(posted), func(i, j int) { posted[i], posted[j] = posted[j], posted[i] })
					c.pair.completeNow(posted[:count]...)
				}
				c.pair.posted = posted[count:]
			case 2:
				got := c.take(random.IntN(5))
				wantResults(t, got, due[:min(len(got), len(due))]...)
				due = due[len(got):]
			}
		}
		c.pair.completeNow(c.pair.posted...)
		for range depth {
			must(t, c.send(nil, 0))
		}
		wantStatus(t, c.send(nil, 0), nd.NoMoreEntries)
	}
}

func TestAPollerGetsResultsWithoutTheirBeingStored(t *testing.T) {
	c := connect(t, 4, 4, false)
	for i := range 4 {
		must(t, c.send(i, 0))
	}
	c.pair.completeOnPoll(c.pair.posted[:3]...)
	wantResults(t, c.take(2), sent(0, nd.Success), sent(1, nd.Success))
	if c.cq.stored != 1 {
		t.Fatalf("%d results were stored, want only the one that did not fit", c.cq.stored)
	}
	c.pair.completeOnPoll(c.pair.posted[3])
	wantResults(t, c.take(8), sent(2, nd.Success), sent(3, nd.Success))
}

func TestAPolledResultDoesNotOvertakeOneStoredDuringThePoll(t *testing.T) {
	c := connect(t, 2, 2, false)
	must(t, c.send("older", 0))
	must(t, c.send("newer", 0))
	c.onPoll = func() {
		c.pair.completeNow(c.pair.posted[0])
		c.pair.completeOnPoll(c.pair.posted[1])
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
	c.pair.completeOnPoll(c.pair.posted...)
	wantResults(t, c.take(1), sent(0, nd.Success))
	must(t, notify.Err())
}

func TestOnlyTheFirstFailureOfAQueueKeepsItsStatus(t *testing.T) {
	c := connect(t, 5, 5, false)
	for i := range 5 {
		must(t, c.send(i, nd.OpSilentSuccess))
	}
	posted := c.pair.posted
	posted[1].Status, posted[3].Status = nd.AccessViolation, nd.DataError
	c.pair.completeNow(posted[3], posted[2], posted[1], posted[0])
	c.End(nd.Canceled)
	wantResults(t, c.take(5), sent(1, nd.AccessViolation), sent(2, nd.Canceled), sent(3, nd.Canceled), sent(4, nd.Canceled))
}

func TestOnlyAResultOverrunsAFullQueue(t *testing.T) {
	c := connect(t, 3, 1, false)
	for _, flags := range []nd.OpFlags{0, nd.OpSilentSuccess, 0} {
		must(t, c.send(nil, flags))
	}
	c.pair.completeNow(c.pair.posted[:2]...)
	must(t, c.cq.Err())
	c.pair.completeNow(c.pair.posted[2])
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
	c.pair.completeNow(c.shared...)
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
	c.pair.completeNow(c.pair.posted...)
	for i, want := range []nd.Status{nd.Success, nd.Success, nd.Pending, nd.Pending} {
		wantStatus(t, sleeps[i].Err(), want)
	}
}

func TestTheDeprecatedCompleteStillCompletes(t *testing.T) {
	c := connect(t, 1, 1, false)
	must(t, c.Receive("in", nil))
	c.pair.config.Owner.Complete(wv.Completion{Request: c.pair.posted[0], Length: 5}) //nolint:staticcheck // what is tested
	wantResults(t, c.take(1), nd.Result{RequestType: nd.RequestTypeReceive, RequestContext: "in", BytesTransferred: 5})
}
