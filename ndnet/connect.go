package ndnet

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"time"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/internal/listen"
	"github.com/netdirect-go/netdirect/nd"
)

const (
	// dialTime bounds a dial to one address, about as Linux bounds TCP's.
	dialTime = 2 * time.Minute
	// requestTime bounds one request of a dial. A listener waits longer than that for
	// the end of a handshake, so it never gives up on one that the dialer completes.
	requestTime = 30 * time.Second

	// The pause before a request is repeated doubles between these two.
	minRetryPause = 10 * time.Millisecond
	maxRetryPause = time.Second
	// maxLateRequests is how often a request is repeated that may have come too late
	// to be told from a TCP client.
	maxLateRequests = 2
)

var errUnanswered = newError(nd.IOTimeout, "no listener answered; it may be busy, or not be one of ndnet")

// dialAddress connects to one address of the host.
func (d *dialCall) dialAddress(ctx context.Context, remote netip.AddrPort) (c net.Conn, err error) {
	local := d.local
	if !local.IsValid() {
		if local, err = listen.SourceFor(remote.Addr()); err != nil {
			return nil, err
		}
	}
	c, err = d.dialFrom(ctx, d.settings.opener, local, remote)
	isAnotherUsers := local.IsLoopback() && nd.StatusOf(err) == nd.ConnectionRefused && errors.Is(err, os.ErrPermission)
	switch {
	case !isAnotherUsers:
		return c, err
	case d.fallbackTCP && d.settings.opener.Provider() == "": // its TCP port may be open for iwarp alone
		return d.dialFrom(ctx, d.settings.opener.On(listen.IWARP), local, remote)
	}
	return nil, fmt.Errorf("%w; a listener serves iwarp on loopback only if it is on a wildcard, names that provider or has AcceptTCP", err)
}

// open returns the adapter to dial from. Linux's siw trusts the length field of an answer
// that is not MPA, and can crash on it. So toward a server that may be plain TCP, iwarp
// speaks the same protocol in its place.
func (d *dialCall) open(o listen.Opener, local netip.Addr) (*listen.Adapter, error) {
	a, err := o.Open(local)
	if err != nil || !d.fallbackTCP || !a.IsSoftIWARP() {
		return a, err
	}
	time.AfterFunc(adapterIdleTime, a.Release)
	return o.On(listen.IWARP).Open(local)
}

// dialFrom repeats a request for as long as the listener may yet take it.
func (d *dialCall) dialFrom(ctx context.Context, o listen.Opener, local netip.Addr, remote netip.AddrPort) (c net.Conn, err error) {
	a, err := d.open(o, local)
	if err != nil {
		return nil, err
	}
	defer func() {
		if _, keepsAdapter := c.(*conn); keepsAdapter {
			a.Release()
		} else { // Closing a device can take seconds after an abandoned request, and another dial may follow.
			time.AfterFunc(adapterIdleTime, a.Release)
		}
	}()
	provider, end := a.Provider(), time.Now().Add(dialTime)
	if provider != listen.SHM && !d.fallbackAt.IsZero() { // shm refuses at once if nothing listens
		end = d.fallbackAt
	}
	if o.AllowsPlainTCP(a) {
		if c, err := d.dialPlain(ctx, remote, end); c != nil || err != nil {
			return c, err
		}
	}
	to := destination{address: remote}
	if provider == listen.SHM {
		to.namespace = listen.ThreadsNamespace()
		if c := groupOf(a, d.settings.maxPoolBytes).redial(ctx, to); c != nil {
			return c, nil
		}
	}
	for pause, lateRequests := minRetryPause, 0; ; pause = min(2*pause, maxRetryPause) {
		began := time.Now()
		c, err := request(ctx, a, d.settings, to, min(requestTime, end.Sub(began)))
		var refused *refusal
		switch status := nd.StatusOf(err); {
		case err == nil:
			return c, nil
		case errors.Is(err, ctx.Err()):
			return nil, err
		case errors.As(err, &refused):
			if refused.advice != adviceBusy {
				return nil, err
			}
		case errors.Is(err, errUnanswered):
		case listen.DrivesDevices(provider) && status == nd.IOTimeout: // a device gives up on a busy listener within seconds
		case provider == listen.IWARP && status == nd.ConnectionRefused && time.Since(began) >= listen.SilenceTime && lateRequests < maxLateRequests:
			lateRequests++
		default:
			return nil, err
		}
		if time.Until(end) < pause {
			return nil, err
		}
		select {
		case <-time.After(pause/2 + rand.N(pause/2)):
		case <-ctx.Done():
			return nil, &nd.Error{Status: listen.SystemStatus(ctx.Err()), Detail: "the last attempt gave: " + err.Error(), Err: ctx.Err()}
		}
	}
}

// request makes one attempt at a connection, which is answered within limit or fails.
func request(ctx context.Context, a *listen.Adapter, s settings, to destination, limit time.Duration) (*conn, error) {
	connector, err := a.CreateConnector()
	if err != nil {
		return nil, err
	}
	c, err := newConn(a, connector, s, reuse{dialed: to})
	if err != nil {
		connector.Close()
		return nil, err
	}
	began := time.Now()
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err = c.connect(limited, to.address)
	// After a longer stop of this process, even a success may be one that the listener has dropped.
	if err == nil && time.Since(began) > requestTime || errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		err = fmt.Errorf("provider %s: %w", a.Provider(), errUnanswered)
	}
	if err != nil {
		c.release()
		return nil, err
	}
	c.establish()
	return c, nil
}

func (c *conn) connect(ctx context.Context, remote netip.AddrPort) error {
	if err := c.connector.Connect(ctx, c.pair, remote, cm.Params{PrivateData: c.group.hello().marshal()}); err != nil {
		data, _ := c.connector.GetPrivateData() // there is none unless a listener refused
		return explainRefusal(data, err)
	}
	peer, err := peerHello(c.connector, roleListener)
	if err == nil {
		err = c.meet(peer, true)
	}
	if err != nil {
		refuse(c.adapter, c.connector, adviceNone, err)
		return err
	}
	return c.connector.CompleteConnect(ctx)
}

func peerHello(connector *cm.Connector, peer role) (hello, error) {
	data, err := connector.GetPrivateData()
	if err != nil {
		return hello{}, err
	}
	return parseHello(data, peer)
}
