package ndnet

import (
	"context"
	"net"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/internal/listen"
	"github.com/netdirect-go/netdirect/nd"
)

// Listen listens on "host:port", as the zero [ListenConfig] does.
func Listen(address string) (net.Listener, error) {
	return new(ListenConfig).Listen(context.Background(), "tcp", address)
}

// A ListenConfig holds options for listening. Its zero value is ready to use. The
// environment variables of package adapter apply too.
type ListenConfig struct {
	_ [0]func() // not comparable, so that it can gain any field

	// Provider is "ibv", "iwarp", "shm" or "ndspi". If it is empty, an address gets the
	// one that [adapter.Open] chooses, and a wildcard gets the first three.
	Provider string
	// Options go to [adapter.Open]: a logger, a keep-alive and so on. Connections
	// share an adapter only if they were given the very same slice, so make it
	// once, and do not change its elements afterwards.
	Options []adapter.Option
	// MaxPoolBytes caps the registered buffers that the connections of one adapter
	// share. Zero means no cap. At the cap, streams go on in smaller messages. The
	// 34 KiB that a connection may need are granted even beyond it.
	MaxPoolBytes int

	// AcceptTCP has Accept also return the plain TCP clients of the same address and
	// port, whichever user or host they come from. [ProviderOf] tells them apart.
	//
	// The provider iwarp shares that TCP port, unless Provider names another, and a
	// client's first bytes tell which it is. So a TCP client that waits for the
	// server to speak first is accepted after a quarter of a second.
	AcceptTCP bool
}

// Listen listens on "host:port". It stands in for the method of
// [net.ListenConfig], so network is "tcp", "tcp4" or "tcp6", which only chooses
// the IP version, and ctx only bounds the look-up of a name.
//
// An empty or unspecified host means every address that this host has, now or
// later. A device that cannot be used is left out until it can, with a warning to
// the logger. Port 0 means a free port, which the listener's Addr tells.
func (lc *ListenConfig) Listen(ctx context.Context, network, address string) (net.Listener, error) {
	if lc == nil {
		return nil, opError("listen", nil, nil, newError(nd.InvalidHandle, "the ListenConfig is nil"))
	}
	s, err := newSettings(lc.Provider, lc.Options, lc.MaxPoolBytes)
	if err != nil {
		return nil, opError("listen", nil, nil, err)
	}
	target, err := listen.Resolve(ctx, network, address)
	if err != nil {
		return nil, opError("listen", nil, nil, err)
	}
	port, err := listen.Listen(s.opener, target, listen.PlainTCP{AcceptsAny: lc.AcceptTCP, Greeting: plainGreeting})
	if err != nil {
		return nil, opError("listen", nil, net.TCPAddrFromAddrPort(target.Local()), err)
	}
	return newListener(port, s, lc.AcceptTCP), nil
}
