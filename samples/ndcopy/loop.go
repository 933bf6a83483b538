package main

import (
	"context"

	"github.com/netdirect-go/netdirect/cq"
	"github.com/netdirect-go/netdirect/nd"
)

// A loop runs a handler for each call that completes, all on one goroutine, so
// that the program needs no lock. On Windows this is GetQueuedCompletionStatus.
type loop struct {
	port    nd.CompletionPort
	stopped bool
	outcome error
}

// run returns what a handler passes to stop, unless ctx ends first.
func (l *loop) run(ctx context.Context) error {
	for !l.stopped {
		ov, err := l.port.Wait(ctx)
		if err != nil {
			return err
		}
		if err := ctx.Err(); err != nil { // Wait does not notice ctx while the port has entries
			return err
		}
		ov.Context.(func())()
	}
	return l.outcome
}

func (l *loop) stop(outcome error) {
	if !l.stopped {
		l.stopped, l.outcome = true, outcome
	}
}

// post has the loop call handle. Any goroutine may call it.
func (l *loop) post(handle func()) { l.port.Post(&nd.Overlapped{Context: handle}) }

// start begins an Async call, and has the loop pass its outcome to then.
func (l *loop) start(call func(*nd.Overlapped) error, then func(error)) {
	ov := &nd.Overlapped{Port: &l.port}
	ov.Context = func() { then(ov.Err()) }
	if err := call(ov); nd.StatusOf(err) != nd.Pending {
		l.post(func() { then(err) })
	}
}

// watch has the loop drain a completion queue whenever it has results.
func (l *loop) watch(queue *cq.CompletionQueue, handle func(nd.Result)) {
	notify := func(ov *nd.Overlapped) error { return queue.NotifyAsync(nd.NotifyAny, ov) }
	l.start(notify, func(err error) {
		if err != nil {
			l.stop(err)
			return
		}
		drain(queue, handle)
		l.watch(queue, handle)
	})
}

// drain handles at least the results that are in the queue now. It stops after as many results
// as the queue can hold, so that busy peers cannot starve the loop's other work.
func drain(queue *cq.CompletionQueue, handle func(nd.Result)) {
	var results [16]nd.Result
	for left := queue.Config().Depth; left > 0; left -= len(results) {
		n := queue.GetResults(results[:])
		for _, result := range results[:n] {
			handle(result)
		}
		if n < len(results) {
			return
		}
	}
}
