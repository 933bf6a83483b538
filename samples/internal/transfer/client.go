package transfer

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/netip"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/samples/internal/cli"
	"github.com/netdirect-go/netdirect/samples/internal/greeting"
	"github.com/netdirect-go/netdirect/samples/internal/session"
)

// A client is the side that connects, and that walks the schedule.
type client struct {
	*side
	server netip.AddrPort
	hello  hello
}

func (r *run) runClient(ctx context.Context, server netip.AddrPort) error {
	local, err := r.clientAddress(server.Addr())
	if err != nil {
		return err
	}
	return r.withSide(ctx, local, func(ctx context.Context, s *side) error {
		c := &client{side: s, server: server, hello: newHello(r.program, rand.Uint64(), r.Settings)}
		for _, step := range []func(context.Context) error{c.connect, c.startLinks, c.measure, c.leave} {
			if err := step(ctx); err != nil {
				return err
			}
		}
		return nil
	})
}

// connect makes the connections in the order that the server expects: the first
// pair, the control connection, the other pairs, and then the reverse ones.
func (c *client) connect(ctx context.Context) error {
	first, err := c.dialLink(ctx, true)
	if err != nil {
		return err
	}
	extension := first.PeerData[min(len(first.PeerData), c.program.AcceptDataSize):]
	if c.foreign, err = checkVersion(c.program, greeting.Server, extension); err != nil {
		return err
	}
	if first.Foreign = c.foreign; c.foreign {
		return c.refuseExtensions(greeting.Server)
	}

	if c.control, err = c.newControl(); err != nil {
		return err
	}
	if _, err := c.dial(ctx, c.control.Session, c.control.terms()); err != nil {
		return err
	}
	for i := 1; i < c.settings.connections(); i++ {
		if _, err := c.dialLink(ctx, i < c.settings.Pairs); err != nil {
			return err
		}
	}
	return nil
}

func (s *side) refuseExtensions(peer greeting.Peer) error {
	if flag := s.ownExtension(); flag != "" {
		return cli.Errorf(nd.NotSupported, "%s needs this SDK's %s at both ends, and the %s is another program", flag, s.program.Name, peer)
	}
	return nil
}

func (c *client) dialLink(ctx context.Context, initiates bool) (*Link, error) {
	link, terms, err := c.newLink(initiates)
	if err == nil {
		link.PeerData, err = c.dial(ctx, link.Session, terms)
	}
	return link, err
}

func (c *client) dial(ctx context.Context, s *session.Session, terms session.Terms) ([]byte, error) {
	terms.Params.PrivateData = c.hello.prependTo(terms.Params.PrivateData)
	return s.Dial(ctx, c.server, terms)
}

func (c *client) leave(ctx context.Context) error {
	if c.foreign {
		return c.initiators[0].Finish(ctx)
	}
	// The server disconnects first, so that the goodbye is sure to arrive. That also
	// ends this side's responders, which cancels ctx.
	if err := c.control.send(request{Goodbye: true}); err != nil {
		return err
	}
	if err := c.control.receive(ctx, new(status)); !errors.Is(err, session.ErrEnded) && ctx.Err() == nil {
		return err
	}
	return nil
}
