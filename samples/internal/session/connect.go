package session

import (
	"cmp"
	"context"
	"time"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/endpoint"
	"github.com/netdirect-go/netdirect/qp"
)

const (
	connectTimeout    = 15 * time.Second
	disconnectTimeout = 2 * time.Second
)

// Terms are what a sample wants of its connection.
type Terms struct {
	Receives, Requests int       // that may be outstanding
	Params             cm.Params // a read limit of 0 stays 0, as in Microsoft's samples
	// PostReceives posts the first ones. If a client is slow or leaves during the
	// handshake, it is called again for the next one's queue pair.
	PostReceives func() error
}

// Connect connects to the server or, in the server, waits for one client. The
// connection lasts until ctx ends, at most.
func (s *Session) Connect(ctx context.Context, terms Terms) (err error) {
	connect := s.dial
	if s.config.Server {
		connect = s.accept
	}
	if s.Endpoint, err = connect(ctx, s.endpointConfig(terms)); err != nil {
		return err
	}
	s.QP, s.cq = s.Endpoint.QueuePair(), s.Endpoint.CompletionQueue()
	s.onClose(s.Endpoint.Close)
	s.onClose(s.Endpoint.Connector().Close) // first, or Close would wait longer for a peer that is stopped
	context.AfterFunc(ctx, s.disconnect)
	return nil
}

func (s *Session) endpointConfig(terms Terms) endpoint.Config {
	const noReads = -1
	params := terms.Params
	params.InboundReadLimit = cmp.Or(params.InboundReadLimit, noReads)
	params.OutboundReadLimit = cmp.Or(params.OutboundReadLimit, noReads)
	params.Rate = s.config.Rate
	return endpoint.Config{
		QueuePair: qp.Config{
			ReceiveQueueDepth:      terms.Receives,
			InitiatorQueueDepth:    terms.Requests,
			MaxReceiveRequestSge:   s.config.SGEs,
			MaxInitiatorRequestSge: s.config.SGEs,
			InlineDataSize:         s.Info.InlineRequestThreshold,
		},
		Params: params,
		Prepare: func(e *endpoint.Endpoint) ([]byte, error) {
			s.QP = e.QueuePair()
			return nil, terms.PostReceives()
		},
	}
}

func (s *Session) accept(ctx context.Context, config endpoint.Config) (*endpoint.Endpoint, error) {
	listener, err := endpoint.ListenOn(s.Adapter, s.config.Address.String())
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	s.config.Listening(listener.Addr(), s.Adapter.Provider())
	return listener.Accept(ctx, config)
}

func (s *Session) dial(ctx context.Context, config endpoint.Config) (*endpoint.Endpoint, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	return endpoint.DialFrom(ctx, s.Adapter, s.config.Address.String(), config)
}

// disconnect cancels all requests at both ends. That ends their polling loops,
// which therefore need not watch a context.
func (s *Session) disconnect() {
	ctx, cancel := context.WithTimeout(context.Background(), disconnectTimeout)
	defer cancel()
	_ = s.Endpoint.Connector().Disconnect(ctx) // fails only if there is no connection left to end
}
