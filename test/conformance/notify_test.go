package conformance

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/cq"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func notify(t *testing.T, queue *cq.CompletionQueue, event nd.NotifyType) *nd.Overlapped {
	t.Helper()
	return start(t, func(ov *nd.Overlapped) error { return queue.NotifyAsync(event, ov) })
}

func TestOneEventCompletesEveryPendingNotify(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{})
		var calls []*nd.Overlapped
		for _, event := range []nd.NotifyType{nd.NotifySolicited, nd.NotifyAny, nd.NotifyErrors, nd.NotifyAny} {
			calls = append(calls, notify(t, server.ReceiveCQ, event))
		}
		arrive(t, client, server)
		for _, ov := range calls {
			want(t, ov.Err(), nd.Pending)
		}
		deliver(t, client, server, 1, 0)
		for _, ov := range calls {
			must(t, outcome(t, ov))
		}
		server.Expect(received(0, 0))
	})
}

func TestResultBetweenPollAndNotifyCompletesTheNotify(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{})
		for event, flags := range map[nd.NotifyType]nd.OpFlags{nd.NotifyAny: 0, nd.NotifySolicited: nd.OpSendAndSolicitEvent} {
			server.ExpectNothing()
			deliver(t, client, server, 1, flags)
			must(t, server.ReceiveCQ.Notify(fixture.Context(t), event))
			server.Expect(received(0, 0))
		}
	})
}

func TestResultTriggersOnlyOnce(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{})
		deliver(t, client, server, 1, 0)
		must(t, server.ReceiveCQ.Notify(fixture.Context(t), nd.NotifyAny))
		again := notify(t, server.ReceiveCQ, nd.NotifyAny)
		server.Expect(received(0, 0))
		want(t, again.Err(), nd.Pending)
		deliver(t, client, server, 1, 0)
		must(t, outcome(t, again))
	})
}

func TestNotifySolicitedWaitsForASolicitedSend(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{})
		ov := notify(t, server.ReceiveCQ, nd.NotifySolicited)
		fixture.Ping(client, server)
		if target.Has(fixture.ExactSolicited) {
			want(t, ov.Err(), nd.Pending)
		}
		deliver(t, client, server, 1, nd.OpSendAndSolicitEvent)
		must(t, outcome(t, ov))
		server.Expect(received(0, 0))
	})
}

func TestFailedResultCompletesNotifySolicited(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{})
		must(t, server.Receive("in", nil))
		initiator, receiver := notify(t, client.InitiatorCQ, nd.NotifySolicited), notify(t, server.ReceiveCQ, nd.NotifySolicited)
		secret := server.Register(make([]byte, 8), 0)
		must(t, client.Read("read", client.Zeros(8).All(), secret.At(0), secret.Token(), 0))
		must(t, outcome(t, initiator))
		must(t, outcome(t, receiver))
		server.Expect(canceled(opReceive, "in"))
	})
}

func TestNotifyErrorsIgnoresResults(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{})
		ov := notify(t, server.ReceiveCQ, nd.NotifyErrors)
		deliver(t, client, server, 1, nd.OpSendAndSolicitEvent)
		must(t, server.Receive("flushed", nil))
		server.Expect(received(0, 0))
		must(t, server.Flush())
		server.Expect(canceled(opReceive, "flushed"))
		want(t, ov.Err(), nd.Pending)
		want(t, server.ReceiveCQ.Notify(fixture.Context(t), 3), nd.InvalidParameter, "NotifyType(3)", "NotifyAny")
	})
}

// takeByNotify is the loop of ND2 programs: poll, and sleep only if that came up short.
func takeByNotify(ctx context.Context, queue *cq.CompletionQueue) (nd.Result, error) {
	var results [1]nd.Result
	for queue.GetResults(results[:]) == 0 {
		if err := queue.Notify(ctx, nd.NotifyAny); err != nil {
			return nd.Result{}, err
		}
	}
	return results[0], results[0].Err()
}

// In a ping-pong nothing else follows a message, so one lost wake-up stops it.
func TestNoWakeUpIsLostInAPingPong(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{})
		ctx, count := fixture.Context(t), rounds(target, 1000, 200)
		must(t, client.Receive(nil, nil))
		must(t, server.Receive(nil, nil))
		answer := func(e *fixture.End) error {
			for i := range count {
				if _, err := takeByNotify(ctx, e.ReceiveCQ); err != nil {
					return fmt.Errorf("message %d: %w", i, err)
				}
				if err := errors.Join(e.Receive(nil, nil), e.Send(nil, nil, nd.OpSilentSuccess)); err != nil {
					return err
				}
			}
			return nil
		}
		wait := fixture.Go(t, func() error { return answer(server) })
		must(t, client.Send(nil, nil, nd.OpSilentSuccess))
		must(t, errors.Join(answer(client), wait()))
	})
}

func TestEachResultGoesToOneOfManyWaiters(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		const waiters, count = 8, 200
		client, server := fixture.Pair(t, target, qp.Config{ReceiveQueueDepth: count})
		taken := make(chan any, count+1)
		var waits []func() error
		for range waiters {
			ctx := fixture.Context(t)
			waits = append(waits, fixture.Go(t, func() error {
				for results := make([]nd.Result, 1); ; taken <- results[0].RequestContext {
					if _, err := server.ReceiveCQ.Wait(ctx, results); err != nil {
						return err
					}
				}
			}))
		}
		deliver(t, client, server, count, 0)
		fixture.Eventually(t, func() error {
			if len(taken) < count {
				return fmt.Errorf("%d of %d results were taken", len(taken), count)
			}
			return nil
		})
		must(t, server.ReceiveCQ.Close())
		for _, wait := range waits {
			fixture.WantOneOf(t, wait(), nd.Canceled, nd.InvalidHandle)
		}
		close(taken)
		times := make([]int, count)
		for i := range taken {
			times[i.(int)]++
		}
		for i, n := range times {
			fixture.Equal(t, fmt.Sprint("takers of result ", i), n, 1)
		}
	})
}

func TestWaitReturnsAResultThatHasTriggeredBefore(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{})
		deliver(t, client, server, 1, 0)
		must(t, server.ReceiveCQ.Notify(fixture.Context(t), nd.NotifyAny))
		server.Expect(received(0, 0))

		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
		defer cancel()
		want(t, errorOf(server.ReceiveCQ.Wait(ctx, make([]nd.Result, 1))), nd.IOTimeout)
		want(t, errorOf(server.ReceiveCQ.Wait(t.Context(), nil)), nd.InvalidParameter, "at least 1")
	})
}
