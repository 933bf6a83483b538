package session

import (
	"context"
	"errors"
	"net/netip"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/cq"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/samples/internal/cli"
)

const (
	// ConnectTimeout bounds the making of one connection.
	ConnectTimeout    = 15 * time.Second
	disconnectTimeout = 2 * time.Second
)

// Terms are what a sample wants of its connection.
type Terms struct {
	Receives, Requests int // that may be outstanding
	Params             cm.Params
	PostReceives       func() error // posts the first ones, before the peer can send
}

// Dial connects to a server, and returns its private data. The connection lasts until ctx ends, at most.
func (s *Session) Dial(ctx context.Context, server netip.AddrPort, terms Terms) (data []byte, err error) {
	if err := s.prepare(&terms); err != nil {
		return nil, err
	}
	connector, err := s.Adapter.CreateConnector()
	if err != nil {
		return nil, err
	}
	s.onClose(connector.Close)
	if err := connector.Bind(netip.AddrPortFrom(s.Adapter.Local, 0)); err != nil {
		return nil, err
	}

	limited, cancel := context.WithTimeout(ctx, ConnectTimeout)
	defer cancel()
	err = connector.Connect(limited, s.QP, server, terms.Params)
	data, _ = connector.GetPrivateData() // There is none unless a listener has answered.
	if reason := printable(data); errors.Is(err, nd.ConnectionRefused) && reason != "" {
		return nil, cli.Errorf(nd.ConnectionRefused, "the server refuses: %s", reason)
	}
	if err == nil {
		err = connector.CompleteConnect(limited)
	}
	if err == nil {
		s.disconnectAfter(ctx, connector)
	}
	return data, err
}

// Accept answers the request that a connector holds. If it succeeds, the connector is the
// session's, and the connection lasts until ctx ends, at most.
func (s *Session) Accept(ctx context.Context, connector *cm.Connector, terms Terms) error {
	if err := s.prepare(&terms); err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, ConnectTimeout)
	defer cancel()
	if err := connector.Accept(limited, s.QP, terms.Params); err != nil {
		return err
	}
	s.onClose(connector.Close)
	s.disconnectAfter(ctx, connector)
	return nil
}

// Refuse rejects the request that a connector holds, and closes the connector. Dial shows
// the client as much of the reason as fits into private data.
func (a *Adapter) Refuse(connector *cm.Connector, reason error) {
	text := reason.Error()
	if detailed := new(nd.Error); errors.As(reason, &detailed) && detailed.Detail != "" {
		text = detailed.Detail
	}
	_ = connector.Reject([]byte(text[:min(len(text), a.Info.MaxCalleeData)])) // The client may be gone.
	connector.Close()
}

// printable drops the padding of private data, and whatever could steer a terminal.
func printable(data []byte) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return -1
		}
		return r
	}, string(data))
}

func (s *Session) prepare(terms *Terms) (err error) {
	terms.Params.Rate = s.config.Rate
	if s.cq, err = s.Adapter.CreateCompletionQueue(cq.Config{Depth: terms.Receives + terms.Requests}); err != nil {
		return err
	}
	s.onClose(s.cq.Close)
	s.QP, err = s.Adapter.CreateQueuePair(qp.Config{
		ReceiveCQ:              s.cq,
		InitiatorCQ:            s.cq,
		ReceiveQueueDepth:      terms.Receives,
		InitiatorQueueDepth:    terms.Requests,
		MaxReceiveRequestSge:   s.config.SGEs,
		MaxInitiatorRequestSge: s.config.SGEs,
		InlineDataSize:         s.Info.InlineRequestThreshold,
	})
	if err != nil {
		return err
	}
	s.onClose(s.QP.Close)
	return terms.PostReceives()
}

// disconnectAfter disconnects once ctx ends or the session is closed. That cancels all
// requests at both ends, so their polling loops need not watch a context.
func (s *Session) disconnectAfter(ctx context.Context, connector *cm.Connector) {
	s.disconnect = sync.OnceFunc(func() {
		ctx, cancel := context.WithTimeout(context.Background(), disconnectTimeout)
		defer cancel()
		_ = connector.Disconnect(ctx) // fails only if there is no connection left to end
	})
	context.AfterFunc(ctx, s.disconnect)
}
