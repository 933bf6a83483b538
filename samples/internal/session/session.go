// Package session is one end of a transfer sample's run: an endpoint, with the
// memory, the pacing and the waiting that the four samples share. They post to the
// queue pair themselves.
package session

import (
	"errors"
	"net/netip"
	"slices"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/cq"
	"github.com/netdirect-go/netdirect/endpoint"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/samples/internal/cli"
)

// Config says which end to open, and how it works.
type Config struct {
	Server   bool
	Address  netip.AddrPort // the server's
	Provider string         // "" leaves the choice to the SDK
	SGEs     int            // the most that a message is split into
	Blocking bool           // sleep in Notify instead of polling
	Alloc    bool           // take memory from mr.Alloc instead of the Go heap
	Rate     nd.Rate        // caps what this end sends

	// Listening is called once a client can connect.
	Listening func(address netip.AddrPort, provider string)
}

// A Session is for one goroutine. Register memory, and then call Connect.
type Session struct {
	Adapter  *adapter.Adapter
	Info     nd.AdapterInfo
	Endpoint *endpoint.Endpoint // nil until Connect
	QP       *qp.QueuePair

	config  Config
	cq      *cq.CompletionQueue
	results [2 * maxChainRequests]nd.Result
	failure error          // of a result that Wait has taken from the queue
	closers []func() error // in the order of creation
}

// Open opens the adapter that owns the server's address or, for a client, the
// one that leads there.
func Open(config Config) (*Session, error) {
	var err error
	local := config.Address.Addr()
	if !config.Server {
		if local, err = adapter.ResolveAddress(local); err != nil {
			return nil, err
		}
	}
	var options []adapter.Option
	if config.Provider != "" {
		options = append(options, adapter.WithProvider(config.Provider))
	}
	s := &Session{config: config}
	if s.Adapter, err = adapter.Open(local, options...); err != nil {
		return nil, err
	}
	s.onClose(s.Adapter.Close)
	if s.Info, err = s.Adapter.Query(); err == nil {
		err = s.checkSGEs()
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// checkSGEs lets a server fail at once, although its queue pair comes with its client.
func (s *Session) checkSGEs() error {
	if limit := min(s.Info.MaxReceiveSge, s.Info.MaxInitiatorSge); s.config.SGEs > limit {
		return cli.Errorf(nd.InvalidParameter7, "-n is %d, above the adapter's limit of %d SGEs", s.config.SGEs, limit)
	}
	return nil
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
	if s.Endpoint != nil {
		s.disconnect()
	}
	var errs []error
	for _, release := range slices.Backward(s.closers) {
		errs = append(errs, release())
	}
	return errors.Join(errs...)
}

func (s *Session) onClose(release func() error) { s.closers = append(s.closers, release) }
