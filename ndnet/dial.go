package ndnet

import (
	"context"
	"net"
	"net/netip"
	"time"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/internal/listen"
	"github.com/netdirect-go/netdirect/nd"
)

// Dial connects to the ndnet listener at "host:port", as the zero [Dialer] does.
func Dial(ctx context.Context, address string) (net.Conn, error) {
	return new(Dialer).DialContext(ctx, "tcp", address)
}

// A Dialer holds options for connecting. Its zero value is ready to use, and it is
// safe for concurrent use. The environment variables of package adapter apply too.
type Dialer struct {
	_ [0]func() // not comparable, so that it can gain any field

	// Provider is "ibv", "iwarp", "shm" or "ndspi", and must have the listener's transport.
	// If it is empty, the local address decides, as in [adapter.Open], and two ends that
	// would both use iwarp use plain TCP.
	Provider string
	// LocalAddr is the address to connect from. If it is zero or unspecified, the
	// routing table decides.
	LocalAddr netip.Addr
	// Options go to [adapter.Open]: a logger, a keep-alive and so on. Connections
	// share an adapter only if they were given the very same slice, so make it
	// once, and do not change its elements afterwards.
	Options []adapter.Option
	// MaxPoolBytes caps the registered buffers that the connections of one adapter
	// share. Zero means no cap. At the cap, streams go on in smaller messages. The
	// 34 KiB that a connection may need are granted even beyond it.
	MaxPoolBytes int

	// FallbackTCP has a dial that fails try plain TCP, on the same address and port.
	// [ProviderOf] tells which it got. The server must take TCP there: it is a plain
	// one, or has [ListenConfig.AcceptTCP].
	//
	// An attempt over iWARP is itself a TCP connection, so a plain server first gets
	// one that sends a few dozen bytes of another protocol. That server's answer could
	// crash Linux's Soft-iWARP driver. So a dial from a Soft-iWARP address uses the
	// provider iwarp instead of the device.
	FallbackTCP bool
	// FallbackDelay is how long FallbackTCP waits for an answer on ibv or iwarp, where
	// a server that lacks them may give none. Zero means one second, and a negative
	// value no limit. It never waits more than half of the time to ctx's deadline.
	FallbackDelay time.Duration
}

// DialContext connects to the ndnet listener at "host:port". It stands in for
// the method of [net.Dialer], so network is "tcp", "tcp4" or "tcp6", which only
// chooses the IP version. An empty or unspecified host means this one.
//
// It tries the host's addresses in turn, IPv4 first, without waiting for a slow
// one to fail, and reports the first one's failure. It waits for a busy or silent
// listener for two minutes at most. Once it has returned, ctx has no effect.
func (d *Dialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	if d == nil {
		return nil, opError("dial", nil, nil, newError(nd.InvalidHandle, "the Dialer is nil"))
	}
	s, err := newSettings(d.Provider, d.Options, d.MaxPoolBytes)
	if err != nil {
		return nil, opError("dial", nil, nil, err)
	}
	target, err := listen.Resolve(ctx, network, address)
	if err != nil {
		return nil, opError("dial", nil, nil, err)
	}
	call := dialCall{settings: s, fallbackTCP: d.FallbackTCP}
	if local := d.LocalAddr.Unmap(); !local.IsUnspecified() {
		call.local = local
	}
	if d.FallbackTCP {
		call.fallbackAt = fallbackTime(ctx, d.FallbackDelay)
	}
	remotes := target.Destinations(call.local)
	c, err := listen.DialFirst(ctx, remotes, call.dialAddress)
	switch {
	case err == nil:
		return handOut(c), nil
	case d.FallbackTCP && ctx.Err() == nil && mayTakeTCP(err):
		tcp, tcpErr := call.tcpDialer().DialContext(ctx, network, address)
		if tcpErr == nil {
			counters.dialedTCP.Add(1)
			return tcp, nil
		}
		err = bothFailed(err, tcpErr)
	}
	return nil, opError("dial", nil, net.TCPAddrFromAddrPort(remotes[0]), err)
}

// A dialCall is one call of DialContext.
type dialCall struct {
	settings    settings
	local       netip.Addr // zero if the routing table decides
	fallbackTCP bool
	fallbackAt  time.Time // when to stop waiting for ibv or iwarp; zero for never
}
