package ndnet

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/nd"
)

// handshakeTime bounds either side's wait for the other while connecting.
const handshakeTime = 30 * time.Second

// Dial connects to the ndnet listener at "host:port", as the zero [Dialer] does.
func Dial(ctx context.Context, address string) (net.Conn, error) {
	return new(Dialer).DialContext(ctx, "tcp", address)
}

// A Dialer holds options for connecting. Its zero value is ready to use, and it is
// safe for concurrent use. The environment variables of package adapter apply too.
type Dialer struct {
	_ [0]func() // not comparable, so that it can gain any field

	// Provider is "ibv", "iwarp" or "shm", and must have the listener's transport.
	// If it is empty, the local address decides, as in [adapter.Open].
	Provider string
	// LocalAddr is the address to connect from. If it is zero, the routing table decides.
	LocalAddr netip.Addr
	// Options go to [adapter.Open]: a logger, a keep-alive and so on. Connections
	// share an adapter only if they were given the very same slice, so make it
	// once, and do not change its elements afterwards.
	Options []adapter.Option
	// Linger is how long Close waits for the peer's process to confirm what was
	// written; with nothing unconfirmed it does not wait. Zero means five seconds.
	// With [LingerInBackground], or any negative value, Close returns at once.
	Linger time.Duration
	// MaxPoolBytes caps the registered buffers that the connections of one adapter
	// share. Zero means no cap. At the cap, streams go on in smaller messages. The
	// 17 KiB that every connection needs are granted even beyond it.
	MaxPoolBytes int
}

// DialContext connects to the ndnet listener at "host:port". It stands in for
// the method of [net.Dialer], so network is "tcp", "tcp4" or "tcp6", which only
// chooses the IP version. An empty host means this one.
//
// It tries the host's addresses in turn, IPv4 first, each for at most 30 seconds,
// and reports the first failure. Once it has returned, ctx has no effect.
func (d *Dialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	s, err := settings{d.Provider, d.Options, d.Linger, d.MaxPoolBytes}.checked()
	if err != nil {
		return nil, opError("dial", nil, nil, err)
	}
	e, err := resolve(ctx, network, address)
	if err != nil {
		return nil, opError("dial", nil, nil, err)
	}
	if len(e.ips) == 0 {
		e.ips = slices.DeleteFunc([]netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}, e.excludes)
	}
	var first error
	for _, ip := range e.ips {
		c, err := d.dial(ctx, s, netip.AddrPortFrom(ip, e.port))
		if err == nil {
			return c, nil
		}
		if first == nil || ctx.Err() != nil {
			first = opError("dial", nil, e.at(ip), err)
		}
		if ctx.Err() != nil {
			break
		}
	}
	return nil, first
}

func (d *Dialer) dial(ctx context.Context, s settings, remote netip.AddrPort) (_ *conn, err error) {
	local := d.LocalAddr.Unmap()
	if !local.IsValid() {
		if local, err = adapter.ResolveAddress(remote.Addr()); err != nil {
			return nil, err
		}
	}
	h, err := acquireHub(s, local)
	if err != nil {
		return nil, err
	}
	defer h.release()
	connector, err := h.adapter.CreateConnector()
	if err != nil {
		return nil, err
	}
	c, err := newConn(h, connector, s.linger)
	if err != nil {
		connector.Close()
		return nil, err
	}
	if err := c.connect(ctx, remote); err != nil {
		c.release()
		return nil, err
	}
	c.establish()
	return c, nil
}

func (c *conn) connect(ctx context.Context, remote netip.AddrPort) error {
	ctx, cancel := context.WithTimeout(ctx, handshakeTime)
	defer cancel()
	if err := c.connector.Connect(ctx, c.pair, remote, cm.Params{PrivateData: ourHello.marshal()}); err != nil {
		data, _ := c.connector.GetPrivateData() // there is none unless a listener refused
		if reason, ok := parseRefusal(data); ok {
			return fmt.Errorf("the listener says %q: %w", reason, err)
		}
		return err
	}
	peer, err := peerHello(c.connector)
	if err == nil && peer.version > version {
		err = newError(nd.ConnectionRefused, "the listener chose ndnet version %d, and this side speaks up to %d", peer.version, version)
	}
	if err == nil {
		err = c.meet(peer, true)
	}
	if err != nil {
		refuse(c.hub, c.connector, err)
		return err
	}
	return c.connector.CompleteConnect(ctx)
}

func peerHello(connector *cm.Connector) (hello, error) {
	data, err := connector.GetPrivateData()
	if err != nil {
		return hello{}, err
	}
	return parseHello(data)
}

func refuse(h *hub, connector *cm.Connector, reason error) {
	_ = connector.Reject(marshalRefusal(reason.Error(), h.info.MaxCalleeData)) // fails only if the peer has left
}
