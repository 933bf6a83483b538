package ndnet

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"time"

	"github.com/netdirect-go/netdirect/internal/listen"
	"github.com/netdirect-go/netdirect/nd"
)

// Where neither end has a card, iWARP's frames can only lose to the TCP connection that carries
// them. So two such ends use that connection as it is, unless one of them asks for iwarp.

// plainGreeting is no valid hello, so a listener that does not agree refuses it.
const plainGreeting = listen.Greeting(magic + string(rune(version)) + "tcp")

// dialPlain returns no connection and no error if the listener may yet take iWARP.
func (d *dialCall) dialPlain(ctx context.Context, remote netip.AddrPort, end time.Time) (net.Conn, error) {
	dialer := d.tcpDialer()
	dialer.Deadline = end
	conn, err := dialer.DialContext(ctx, "tcp", remote.String())
	if status := listen.SystemStatus(err); err != nil && status != nd.ConnectionRefused {
		return nil, &nd.Error{Status: status, Err: errors.Unwrap(err)}
	} else if err != nil {
		return nil, nil //nolint:nilerr // a card may listen behind a port mapper
	}
	_ = conn.SetDeadline(end) // it is open
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	if agrees := plainGreeting.Offer(conn); !stop() || !agrees {
		conn.Close()
		return nil, nil
	}
	counters.dialedTCP.Add(1)
	return conn, conn.SetDeadline(time.Time{})
}
