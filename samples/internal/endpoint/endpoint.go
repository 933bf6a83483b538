// Package endpoint is one end of a connection as the transfer samples build it:
// an adapter, a queue pair with one completion queue, and registered memory.
// It does the setup; the samples post to the queue pair themselves.
package endpoint

import (
	"errors"
	"net/netip"
	"slices"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/cq"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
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

// An Endpoint is for one goroutine. Call CreateQueuePair, post the first
// Receives, and then call Accept or Connect.
type Endpoint struct {
	Adapter   *adapter.Adapter
	Info      nd.AdapterInfo
	QP        *qp.QueuePair
	Connector *cm.Connector

	config  Config
	cq      *cq.CompletionQueue
	results [2 * maxChainRequests]nd.Result
	failure error          // of a result that Wait has taken from the queue
	closers []func() error // in the order of creation
}

// Open opens the adapter that owns the server's address or, for a client, the
// one that leads there.
func Open(config Config) (*Endpoint, error) {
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
	e := &Endpoint{config: config}
	if e.Adapter, err = adapter.Open(local, options...); err != nil {
		return nil, err
	}
	e.onClose(e.Adapter.Close)
	if e.Info, err = e.Adapter.Query(); err != nil {
		e.Close()
		return nil, err
	}
	return e, nil
}

// Depth returns want, or as much of it as either queue of a queue pair can
// have, with spare entries left over.
func (e *Endpoint) Depth(want, spare int) int {
	limit := min(e.Info.MaxReceiveQueueDepth, e.Info.MaxInitiatorQueueDepth, e.Info.MaxCompletionQueueDepth/2)
	return min(want, limit-spare)
}

// CreateQueuePair creates the queue pair, with room for so many outstanding
// Receives and other requests.
func (e *Endpoint) CreateQueuePair(receives, others int) (err error) {
	// When a connection ends, even silent requests have results.
	if e.cq, err = e.Adapter.CreateCompletionQueue(cq.Config{Depth: receives + others}); err != nil {
		return err
	}
	e.onClose(e.cq.Close)
	e.QP, err = e.Adapter.CreateQueuePair(qp.Config{
		ReceiveCQ:              e.cq,
		InitiatorCQ:            e.cq,
		ReceiveQueueDepth:      receives,
		InitiatorQueueDepth:    others,
		MaxReceiveRequestSge:   e.config.SGEs,
		MaxInitiatorRequestSge: e.config.SGEs,
		InlineDataSize:         e.Info.InlineRequestThreshold,
	})
	if err != nil {
		return err
	}
	e.onClose(e.QP.Close)
	return nil
}

// Inline returns OpInline if a message of this size is faster inline, else 0.
func (e *Endpoint) Inline(size int) nd.OpFlags {
	if size < e.Info.InlineRequestThreshold {
		return nd.OpInline
	}
	return 0
}

// Close ends the connection in order, and releases everything.
func (e *Endpoint) Close() error {
	if e.Connector != nil {
		e.disconnect()
	}
	var errs []error
	for _, release := range slices.Backward(e.closers) {
		errs = append(errs, release())
	}
	return errors.Join(errs...)
}

func (e *Endpoint) onClose(release func() error) { e.closers = append(e.closers, release) }
