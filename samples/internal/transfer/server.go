package transfer

import (
	"context"
	"errors"
	"net/netip"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/samples/internal/cli"
	"github.com/netdirect-go/netdirect/samples/internal/cpu"
	"github.com/netdirect-go/netdirect/samples/internal/greeting"
	"github.com/netdirect-go/netdirect/samples/internal/session"
)

// A server is the side that listens, for one client.
type server struct {
	*side
	listener *cm.Listener
	hello    *hello // the client's; nil if foreign
}

func (r *run) runServer(ctx context.Context, address netip.AddrPort, listening func(address netip.AddrPort, provider string)) error {
	return r.withSide(ctx, address.Addr(), func(ctx context.Context, side *side) (err error) {
		s := &server{side: side}
		if s.listener, address, err = s.adapter.Listen(address.Port()); err != nil {
			return err
		}
		listening(address, s.adapter.Provider())
		err = s.acceptAll(ctx)
		s.listener.Close()
		switch {
		case err != nil:
			return err
		case s.foreign:
			return s.responders[0].Serve(ctx)
		}
		if err := s.startLinks(ctx); err != nil {
			return err
		}
		return s.obey(ctx)
	})
}

// acceptAll accepts the connections in the order of the client's connect.
func (s *server) acceptAll(ctx context.Context) error {
	first, err := s.acceptFirst(ctx)
	if err != nil || s.foreign {
		return err
	}
	s.notef("The client's settings: %s.", s.settings.describe(s.program))
	if s.Alloc && !s.settings.Alloc {
		s.notef("Note: --alloc has no effect here, since the client lacks it.")
	}

	// A client that fails meanwhile must not leave the server waiting.
	connecting, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() {
		_ = first.NotifyDisconnect(connecting)
		stop(cli.Errorf(nd.ConnectionAborted, "the client left before it had made all its connections"))
	}()

	if s.control, err = s.newControl(); err != nil {
		return err
	}
	err = s.acceptNext(connecting, func(connector *cm.Connector, _ []byte) error {
		return s.control.Accept(ctx, connector, s.control.terms())
	})
	for i := 1; i < s.settings.connections() && err == nil; i++ {
		err = s.acceptNext(connecting, func(connector *cm.Connector, data []byte) error {
			return s.acceptLink(ctx, connector, data, i >= s.settings.Pairs)
		})
	}
	return err
}

// acceptFirst waits for a client, takes over its settings, and accepts its first connection.
func (s *server) acceptFirst(ctx context.Context) (*cm.Connector, error) {
	for {
		connector, data, err := s.nextRequest(ctx)
		if err != nil {
			return nil, err
		}
		if s.hello, data, err = parseHello(s.program, data); err == nil {
			err = s.adoptSettings()
		}
		if err == nil {
			err = s.acceptLink(ctx, connector, data, false)
		}
		if err == nil {
			return connector, nil
		}
		s.adapter.Refuse(connector, err)
		if !hasLeft(err) || ctx.Err() != nil {
			return nil, err
		}
		for _, abandoned := range s.sessions {
			abandoned.Close()
		}
		s.sessions, s.responders, s.followers = nil, nil, nil
	}
}

// hasLeft reports whether an Accept has failed because its client gave up or stalled.
func hasLeft(err error) bool {
	return errors.Is(err, nd.ConnectionAborted) || errors.Is(err, nd.ConnectionDisconnected) || errors.Is(err, nd.IOTimeout)
}

func (s *server) adoptSettings() error {
	if s.foreign = s.hello == nil; s.foreign {
		s.settings = s.Settings
		return s.refuseExtensions(greeting.Client)
	}
	s.settings = s.hello.settings().atServer(s.Settings, s.program)
	if s.Verify && !s.settings.Verify {
		return cli.Errorf(nd.InvalidParameterMix, "nothing would be checked, since only the server has --verify; give it to the client")
	}
	return s.adapter.CheckSGEs(s.settings.SGEs)
}

// acceptNext answers the client's next request, and refuses those of other clients.
func (s *server) acceptNext(ctx context.Context, accept func(*cm.Connector, []byte) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, session.ConnectTimeout,
		cli.Errorf(nd.IOTimeout, "the client's next connection has not come within %v", session.ConnectTimeout))
	defer cancel()
	for {
		connector, data, err := s.nextRequest(ctx)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil {
			return err
		}
		theirs, data, _ := parseHello(s.program, data)
		if theirs == nil || *theirs != *s.hello {
			s.adapter.Refuse(connector, errors.New("it has another client"))
			continue
		}
		if err = accept(connector, data); err != nil {
			s.adapter.Refuse(connector, err)
		}
		return err
	}
}

// nextRequest returns a request and its private data. After a failure, closing the
// adapter closes the connector.
func (s *server) nextRequest(ctx context.Context) (*cm.Connector, []byte, error) {
	connector, err := s.adapter.CreateConnector()
	if err == nil {
		err = s.listener.GetConnectionRequest(ctx, connector)
	}
	if err != nil {
		return nil, nil, err
	}
	data, err := connector.GetPrivateData()
	return connector, data, err
}

func (s *server) acceptLink(ctx context.Context, connector *cm.Connector, data []byte, initiates bool) error {
	link, terms, err := s.newLink(initiates)
	if err != nil {
		return err
	}
	if link.PeerData = data; !s.foreign {
		terms.Params.PrivateData = append(terms.Params.PrivateData, version)
	}
	return link.Accept(ctx, connector, terms)
}

// obey answers the client's requests until its goodbye.
func (s *server) obey(ctx context.Context) error {
	var current *trial
	var process cpu.ProcessReading
	for {
		var r request
		if err := s.control.receive(ctx, &r); err != nil || r.Goodbye {
			return err
		}
		var answer status
		switch {
		case r.Start == nil && current != nil:
			answer.Done = current.wait(ctx, r.Patience)
			answer.Completed, answer.Load = current.completed(), process.Load()
			if answer.Done {
				answer.Tallies = current.tallies
			}
		case r.Start == nil, r.Start.Size < 1, r.Start.Size > s.settings.LargestSize, r.Start.Iterations < 1, current != nil && !current.wait(ctx, 0):
			return cli.Errorf(nd.DataError, "the client's request is out of turn, or does not fit its settings")
		default:
			current = s.newTrial(*r.Start)
			s.announce(ctx, *r.Start)
			process = cpu.ReadProcess()
		}
		if err := s.control.send(answer); err != nil {
			return err
		}
		if r.Start != nil {
			s.startTrial(ctx, current, *r.Start)
		}
	}
}
