// Package cq has the completion queue, where the results of requests arrive.
//
// There are three ways to take results:
//
//   - [CompletionQueue.Wait] polls briefly and then sleeps. It suits most programs.
//   - [CompletionQueue.GetResults] only polls, which gives the lowest latency.
//   - [CompletionQueue.Notify] sleeps until GetResults has something to take, as in ND2.
package cq

import (
	"context"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/core/overlapped"
	"github.com/netdirect-go/netdirect/internal/core/queue"
	"github.com/netdirect-go/netdirect/nd"
)

// Config describes a completion queue.
type Config struct {
	// Depth is how many results the queue can hold; zero means 1024. One more is an overrun,
	// which ends the queue and the connections that use it. So make Depth the sum of the
	// depths of all queues that report here.
	Depth int
	// Affinity hints which processors should take the queue's interrupts.
	Affinity nd.Affinity
}

// A CompletionQueue is IND2CompletionQueue. An adapter creates it. Its methods
// are safe for concurrent use, and each result goes to one caller.
type CompletionQueue queue.CompletionQueue

func (c *CompletionQueue) inner() *queue.CompletionQueue { return (*queue.CompletionQueue)(c) }

func (c *CompletionQueue) isMissing() bool { return c == nil || c.inner().Adapter() == nil }

// Config returns the configuration, with its defaults and the present depth.
func (c *CompletionQueue) Config() Config {
	if c.isMissing() {
		return Config{}
	}
	depth, affinity := c.inner().Config()
	return Config{Depth: depth, Affinity: affinity}
}

// GetResults moves up to len(results) results into results, and returns how
// many. It never blocks. The results of one initiator or receive queue come in
// posting order. On a software provider the call also moves the data.
func (c *CompletionQueue) GetResults(results []nd.Result) int {
	count, _ := c.inner().GetResults(results)
	return count
}

// Wait is like GetResults, but waits for at least one result. Its error concerns only the
// wait, so also check the status of each result. If ctx has already ended, Wait fails and
// leaves the results in the queue. Any number of goroutines may wait, and each result goes to
// one of them.
func (c *CompletionQueue) Wait(ctx context.Context, results []nd.Result) (int, error) {
	if c.isMissing() {
		return 0, fault.Missing("Wait", "completion queue")
	}
	if len(results) == 0 {
		return 0, fault.In("Wait", fault.New(nd.InvalidParameter, "results is empty, and needs room for at least 1"))
	}
	return c.inner().Wait(ctx, results)
}

// Notify waits for an event. A result that has arrived since GetResults last
// came up short counts, so no wake-up is lost; but each counts only once, so
// drain the queue before the next Notify. One event completes every pending
// Notify, whatever its type. A verbs device may complete NotifySolicited early.
//
// The error is [nd.BufferOverflow] after an overrun.
func (c *CompletionQueue) Notify(ctx context.Context, event nd.NotifyType) error {
	return overlapped.Await(ctx, "Notify",
		func(ov *nd.Overlapped) error { return c.NotifyAsync(event, ov) }, c.inner().Withdraw)
}

// NotifyAsync starts a Notify that completes ov.
func (c *CompletionQueue) NotifyAsync(event nd.NotifyType, ov *nd.Overlapped) error {
	if c.isMissing() {
		return overlapped.Refuse("Notify", ov, fault.Missing("Notify", "completion queue"))
	}
	return c.inner().NotifyAsync(event, ov)
}

// Resize changes the depth, also under traffic. It fails with
// [nd.BufferOverflow] if more results than that are waiting, and with
// [nd.NotSupported] if the adapter lacks [nd.AdapterCQResize].
func (c *CompletionQueue) Resize(depth int) error {
	if c.isMissing() {
		return fault.Missing("Resize", "completion queue")
	}
	h := c.inner().Adapter()
	err := fault.Range(nd.InvalidParameter, "the depth", depth, 1, h.Info.MaxCompletionQueueDepth)
	switch {
	case err != nil:
	case h.Info.AdapterFlags&nd.AdapterCQResize == 0:
		err = fault.New(nd.NotSupported, "the device cannot resize a completion queue; create it at its full depth")
	default:
		err = c.inner().Resize(depth)
	}
	return fault.In("Resize", err)
}

// GetNotifyAffinity returns the processors that take the queue's interrupts, or
// [nd.NotSupported] where there are none.
func (c *CompletionQueue) GetNotifyAffinity() (nd.Affinity, error) {
	if c.isMissing() {
		return nd.Affinity{}, fault.Missing("GetNotifyAffinity", "completion queue")
	}
	affinity, err := c.inner().Affinity()
	return affinity, fault.In("GetNotifyAffinity", err)
}

// Err returns why the queue has failed, such as an overrun, or nil.
func (c *CompletionQueue) Err() error {
	if c.isMissing() {
		return fault.Missing("Err", "completion queue")
	}
	return c.inner().Err()
}

// CancelOverlappedRequests completes every pending Notify and sleeping Wait with
// [nd.Canceled], oldest first, before it returns. The queue stays usable.
func (c *CompletionQueue) CancelOverlappedRequests() error {
	if c.isMissing() {
		return fault.Missing("CancelOverlappedRequests", "completion queue")
	}
	c.inner().Cancel()
	return nil
}

// GetOverlappedResult returns the outcome of ov's call. While that is under
// way, it waits if told to, and otherwise returns [nd.Pending].
func (c *CompletionQueue) GetOverlappedResult(ov *nd.Overlapped, wait bool) error {
	return overlapped.Result(ov, wait)
}

// Close wakes the waiters with [nd.Canceled], drops the results, and ends the
// connections of the queue pairs that still use the queue.
func (c *CompletionQueue) Close() error {
	if c.isMissing() {
		return nil
	}
	return c.inner().Close()
}
