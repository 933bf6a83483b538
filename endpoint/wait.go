package endpoint

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
)

const opWait = "Wait"

// Wait waits for the next result from [Endpoint.CompletionQueue], and returns it. If the
// request has failed, Wait also returns an error. That error has the result's status, and
// wraps the reason why the connection ended. Once the connection has ended and no result is
// left, Wait returns that reason at once.
//
// If ctx ends first, errors.Is(err, ctx.Err()) is true. Use that to tell a deadline from a
// dead connection, since both may have the status [nd.IOTimeout]. The requests stay
// outstanding after a deadline. They own their buffers until their results arrive, or Close
// returns.
//
// If the Config gave an InitiatorCQ, other connections may report to it too. Wait then
// does not say why this connection ended, and goes on waiting after its end.
func (e *Endpoint) Wait(ctx context.Context) (nd.Result, error) {
	if e.isMissing() {
		return nd.Result{}, fault.Missing(opWait, "endpoint")
	}
	var results [1]nd.Result
	if err := e.take(ctx, results[:]); err != nil {
		return nd.Result{}, err
	}
	result := results[0]
	if result.Status == nd.Success {
		return result, nil
	}
	if cause := e.pair.Err(); cause != nil && e.ownsQueue {
		if nd.StatusOf(cause) != result.Status { // The text has both statuses, each after what it describes.
			cause = fmt.Errorf("%w, so this request failed", cause)
		}
		return result, &nd.Error{Op: result.RequestType.String(), Status: result.Status, Err: cause}
	}
	return result, result.Err()
}

func (e *Endpoint) take(ctx context.Context, results []nd.Result) error {
	// hasEnded leaves the errors of ctx and of Close to the queue's Wait.
	hasEnded := func() bool { return e.ended.Load() && ctx.Err() == nil && !e.isClosed() }
	// The count rises before ended is read, so wakeWaitersAtEnd misses no waiter.
	e.waiters.Add(1)
	defer e.waiters.Add(-1)
	if !hasEnded() {
		if _, err := e.queue.Wait(ctx, results); nd.StatusOf(err) != nd.Canceled || !hasEnded() {
			return err
		}
	}
	if e.queue.GetResults(results) > 0 {
		return nil
	}
	return fault.In(opWait, cmp.Or(e.queue.Err(), e.pair.Err(), fault.Closed("queue pair")))
}

// watchEnd is called once the connection is established.
func (e *Endpoint) watchEnd() {
	if e.ownsQueue {
		go e.wakeWaitersAtEnd()
	}
}

func (e *Endpoint) wakeWaitersAtEnd() {
	for status := nd.Canceled; status == nd.Canceled; { // The program may cancel the connector's calls.
		status = nd.StatusOf(e.connector.NotifyDisconnect(context.Background()))
	}
	e.ended.Store(true)
	// A Wait that still spins cannot be canceled yet.
	for e.waiters.Load() > 0 && e.queue.CancelOverlappedRequests() == nil {
		time.Sleep(time.Millisecond)
	}
}
