// Package srq has the shared receive queue, which lets many queue pairs draw on
// one pool of Receives.
package srq

import (
	"context"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/core/overlapped"
	"github.com/netdirect-go/netdirect/internal/core/queue"
	"github.com/netdirect-go/netdirect/nd"
)

// Config describes a shared receive queue.
type Config struct {
	Depth           int // the most Receives; each counts until its result is taken. Zero means 256
	MaxRequestSge   int // SGEs in one Receive; zero means 4, or the adapter's limit if lower
	NotifyThreshold int // Notify completes when fewer Receives than this are left; zero means never
}

// A SharedReceiveQueue is IND2SharedReceiveQueue. An adapter creates it. Its
// methods are safe for concurrent use.
//
// A Send that finds the queue empty waits for the next Receive, except on iWARP
// devices and in strict mode, where it ends its connection.
type SharedReceiveQueue queue.SharedReceiveQueue

func (s *SharedReceiveQueue) inner() *queue.SharedReceiveQueue { return (*queue.SharedReceiveQueue)(s) }

func (s *SharedReceiveQueue) isMissing() bool { return s == nil || s.inner().Adapter() == nil }

// Config returns the configuration, with its defaults and later changes.
func (s *SharedReceiveQueue) Config() Config {
	if s.isMissing() {
		return Config{}
	}
	depth, threshold := s.inner().Config()
	return Config{Depth: depth, MaxRequestSge: s.inner().MaxSge(), NotifyThreshold: threshold}
}

// Receive posts buffers for one message to any of the queue pairs. The result
// arrives on that queue pair's receive completion queue, with its context. The
// buffers belong to the SDK until then, and the Receive counts against the depth
// until the program has taken that result.
//
// It fails with [nd.NoMoreEntries] if the queue is full, [nd.DataOverrun] for too
// many SGEs and [nd.BufferOverflow] for too many bytes.
func (s *SharedReceiveQueue) Receive(requestContext any, sge []nd.SGE) error {
	return s.inner().Receive(requestContext, sge)
}

// Modify sets the depth and the notify threshold; zero keeps a value. It fails
// with [nd.BufferOverflow] if more Receives than depth are posted, and with
// [nd.NotSupported] if the device cannot grow a queue beyond its first depth.
func (s *SharedReceiveQueue) Modify(depth, notifyThreshold int) error {
	if s.isMissing() {
		return fault.Missing("Modify", "shared receive queue")
	}
	limit := s.inner().Adapter().Info.MaxSharedReceiveQueueDepth
	err := fault.Range(nd.InvalidParameter, "the depth", depth, 0, limit)
	if err == nil {
		err = fault.Range(nd.InvalidParameter, "the notify threshold", notifyThreshold, 0, limit)
	}
	if err == nil {
		err = s.inner().Modify(depth, notifyThreshold)
	}
	return fault.In("Modify", err)
}

// Notify waits until fewer Receives than the threshold are left. It returns at once if that is
// already so.
func (s *SharedReceiveQueue) Notify(ctx context.Context) error {
	return overlapped.Await(ctx, "Notify", s.NotifyAsync, s.inner().Withdraw)
}

// NotifyAsync starts a Notify that completes ov.
func (s *SharedReceiveQueue) NotifyAsync(ov *nd.Overlapped) error {
	if s.isMissing() {
		return overlapped.Refuse("Notify", ov, fault.Missing("Notify", "shared receive queue"))
	}
	return s.inner().NotifyAsync(ov)
}

// GetNotifyAffinity fails with [nd.NotSupported]: no provider ties the events
// of a shared receive queue to a processor.
func (s *SharedReceiveQueue) GetNotifyAffinity() (nd.Affinity, error) {
	if s.isMissing() {
		return nd.Affinity{}, fault.Missing("GetNotifyAffinity", "shared receive queue")
	}
	return nd.Affinity{}, fault.In("GetNotifyAffinity",
		fault.New(nd.NotSupported, "the events of a shared receive queue are tied to no processor"))
}

// CancelOverlappedRequests completes every pending Notify with [nd.Canceled]
// before it returns. The queue stays usable.
func (s *SharedReceiveQueue) CancelOverlappedRequests() error {
	if s.isMissing() {
		return fault.Missing("CancelOverlappedRequests", "shared receive queue")
	}
	s.inner().Cancel()
	return nil
}

// GetOverlappedResult returns the outcome of ov's call. While that is under
// way, it waits if told to, and otherwise returns [nd.Pending].
func (s *SharedReceiveQueue) GetOverlappedResult(ov *nd.Overlapped, wait bool) error {
	return overlapped.Result(ov, wait)
}

// Close wakes the waiting calls with [nd.Canceled], and ends the connections of the queue
// pairs that still use the queue. Receives that no queue pair has taken get no result, because
// they belong to no completion queue.
func (s *SharedReceiveQueue) Close() error {
	if s.isMissing() {
		return nil
	}
	return s.inner().Close()
}
