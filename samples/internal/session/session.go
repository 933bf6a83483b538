// Package session is one end of one connection of a transfer sample: a queue pair, with
// the memory, the pacing and the waiting that the four samples share. They post to the
// queue pair themselves.
package session

import (
	"errors"
	"slices"

	"github.com/netdirect-go/netdirect/cq"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
)

// Config says how a session works.
type Config struct {
	SGEs     int     // the most that a message is split into
	Blocking bool    // sleep in Notify instead of polling
	Alloc    bool    // take memory from mr.Alloc instead of the Go heap
	Rate     nd.Rate // caps what this end sends
}

// A Session is for one goroutine. Register memory, and then call Dial or Accept.
type Session struct {
	Adapter *Adapter
	Info    *nd.AdapterInfo
	QP      *qp.QueuePair // nil until Dial or Accept

	config  Config
	cq      *cq.CompletionQueue
	results [2 * maxChainRequests]nd.Result
	failure error          // of a result that Wait has taken from the queue
	closers []func() error // in the order of creation

	disconnect func() // nil without a connection
}

// NewSession returns a session without memory or connection.
func (a *Adapter) NewSession(config Config) *Session {
	return &Session{Adapter: a, Info: &a.Info, config: config}
}

// Depth returns want, or as much of it as either queue of a queue pair can
// have, with spare entries left over.
func (s *Session) Depth(want, spare int) int {
	limit := min(s.Info.MaxReceiveQueueDepth, s.Info.MaxInitiatorQueueDepth, s.Info.MaxCompletionQueueDepth/2)
	return min(want, limit-spare)
}

// Inline returns OpInline if a message of this size is faster inline, else 0.
func (s *Session) Inline(size int) nd.OpFlags {
	if size < s.Info.InlineRequestThreshold {
		return nd.OpInline
	}
	return 0
}

// Close ends the connection in order, and releases everything.
func (s *Session) Close() error {
	if s.disconnect != nil {
		s.disconnect()
	}
	var errs []error
	for _, release := range slices.Backward(s.closers) {
		errs = append(errs, release())
	}
	s.closers = nil
	return errors.Join(errs...)
}

func (s *Session) onClose(release func() error) { s.closers = append(s.closers, release) }
