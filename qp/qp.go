// Package qp has the queue pair, which carries Send, Receive, Read and Write
// over one connection. Beyond ND2 it has atomics, and a Write with immediate data.
//
// # Requests and results
//
// A post returns at once. If it returns nil, the request gets exactly one result on a
// completion queue. The exception is a silent request, one with [nd.OpSilentSuccess], which
// gets no result if it succeeds. The results of one queue come in posting order. Receives are
// one queue, and all other requests are another.
//
// A request's buffers belong to the SDK until its result arrives. The slice of SGEs may be
// reused at once. A post allocates nothing if its context is a pointer or nil.
//
// A request counts against its queue's depth until the program has taken its result. A silent
// request counts until it has succeeded and the program has taken the results of all earlier
// requests.
//
// A post that returns an error did nothing, and the queue pair stays usable:
//
//	nd.NoMoreEntries      the queue is full
//	nd.DataOverrun        too many SGEs
//	nd.BufferOverflow     too many bytes, inline or at all
//	nd.ConnectionInvalid  not connected yet (only Receive may come first)
//
// A result that is not [nd.Success] means that the connection has ended. All
// remaining and later requests then complete with [nd.Canceled], and
// [QueuePair.Err] tells why.
//
// On iWARP, a Send or Write succeeds once its buffers are free again,
// which can be before the peer refuses it. The connection then ends.
//
// The iwarp provider lets the later posts of a quick burst share a system call.
// They leave when the program polls or waits, and otherwise within about 2 ms.
package qp

import (
	"context"

	"github.com/netdirect-go/netdirect/cq"
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/core/queue"
	"github.com/netdirect-go/netdirect/nd"
)

// Config describes a queue pair. With a shared receive queue, the two receive
// limits are ignored.
type Config struct {
	// ReceiveCQ gets the results of Receives, and InitiatorCQ all others. Both
	// are required, and they may be the same.
	ReceiveCQ, InitiatorCQ *cq.CompletionQueue
	// Context comes back in every result.
	Context any

	// The requests that each queue holds; zero means 64.
	ReceiveQueueDepth, InitiatorQueueDepth int
	// The SGEs in one request; zero means 4, or the adapter's limit if lower.
	MaxReceiveRequestSge, MaxInitiatorRequestSge int
	// The bytes in one request with nd.OpInline; zero means none.
	InlineDataSize int
}

// A QueuePair is ND2's IND2QueuePair. An adapter creates it, and a connector connects it. It
// serves only one connection in its life. Its methods are safe for concurrent use.
type QueuePair queue.Pair

func (q *QueuePair) inner() *queue.Pair { return (*queue.Pair)(q) }

func (q *QueuePair) isMissing() bool { return q == nil || q.inner().Adapter() == nil }

// Config returns the configuration, with its defaults.
func (q *QueuePair) Config() Config {
	if q.isMissing() {
		return Config{}
	}
	c := q.inner().Config()
	return Config{
		ReceiveCQ:              (*cq.CompletionQueue)(c.ReceiveCQ),
		InitiatorCQ:            (*cq.CompletionQueue)(c.InitiatorCQ),
		Context:                c.Context,
		ReceiveQueueDepth:      c.ReceiveDepth,
		InitiatorQueueDepth:    c.InitiatorDepth,
		MaxReceiveRequestSge:   c.MaxReceiveSge,
		MaxInitiatorRequestSge: c.MaxInitiatorSge,
		InlineDataSize:         c.InlineSize,
	}
}

// Flush ends the queue pair, and its connection if it has one. When it returns,
// every outstanding request has a result, [nd.Canceled] unless it had finished.
func (q *QueuePair) Flush() error {
	if q.isMissing() {
		return fault.Missing("Flush", "queue pair")
	}
	q.inner().End(fault.New(nd.Canceled, "the queue pair was flushed"))
	<-q.inner().Ended()
	return nil
}

// Err returns why the connection ended, or nil if it has not. After a Disconnect by either
// side, the status is [nd.ConnectionDisconnected]. Except on shm, a peer that exits or is
// killed can look the same, so confirm the end of a job with a message.
func (q *QueuePair) Err() error {
	if q.isMissing() {
		return fault.Missing("Err", "queue pair")
	}
	return q.inner().Err()
}

// WaitByte spins until the peer's Write has set *at to want. If that is the last byte of the
// Write, and the adapter has [nd.AdapterInOrderDMA], all of the Write has then arrived.
// WaitByte fails if the connection or ctx ends first. After 20 ms without traffic, it sleeps
// for a millisecond between checks.
func (q *QueuePair) WaitByte(ctx context.Context, at *byte, want byte) error {
	if q.isMissing() {
		return fault.Missing("WaitByte", "queue pair")
	}
	if at == nil {
		return fault.In("WaitByte", fault.New(nd.InvalidParameter, "the pointer to the byte is nil"))
	}
	return fault.In("WaitByte", q.inner().WaitByte(ctx, at, want))
}

// Close is Flush, and then unbinds the queue pair's windows and frees it. Its
// results stay in their completion queues.
func (q *QueuePair) Close() error {
	if q.isMissing() {
		return nil
	}
	return q.inner().Close()
}
