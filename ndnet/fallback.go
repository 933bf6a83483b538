package ndnet

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"time"

	"github.com/netdirect-go/netdirect/internal/listen"
	"github.com/netdirect-go/netdirect/nd"
)

const defaultFallbackDelay = time.Second

// fallbackTime returns when a dial that begins now should turn to TCP.
func fallbackTime(ctx context.Context, delay time.Duration) time.Time {
	if delay = cmp.Or(delay, defaultFallbackDelay); delay < 0 {
		delay = dialTime
	}
	if deadline, ok := ctx.Deadline(); ok {
		delay = min(delay, time.Until(deadline)/2)
	}
	return time.Now().Add(delay)
}

// mayTakeTCP reports whether TCP is worth trying after a dial's failure. It is not
// if an ndnet listener answered and did not offer it: a TCP connection to the port
// of its provider iwarp would succeed, and lead nowhere.
func mayTakeTCP(err error) bool {
	var refused *refusal
	return !errors.As(err, &refused) || refused.advice == adviceTCP
}

func (d *dialCall) tcpDialer() *net.Dialer {
	dialer := new(net.Dialer)
	if d.local.IsValid() {
		dialer.LocalAddr = net.TCPAddrFromAddrPort(netip.AddrPortFrom(d.local, 0))
	}
	return dialer
}

// bothFailed tells of both failures. The status and the cause are TCP's, which had
// the last word.
func bothFailed(first, tcp error) error {
	return &nd.Error{Status: listen.SystemStatus(tcp), Detail: first.Error() + "; and then", Err: tcp}
}
