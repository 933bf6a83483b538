//go:build windows && !386

package ndspi

import (
	"context"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/netdirect-go/netdirect/internal/base/background"
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/ndabi"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// After a failure to take a request, the next try waits for a time between these.
const firstRetry, longestRetry = time.Millisecond, time.Second

type listener struct {
	device  *device
	object  *object
	paused  atomic.Bool
	resumed chan struct{}
	stop    context.CancelFunc // nil until Listen
	taker   sync.WaitGroup
}

func (d *device) CreateListener(local netip.AddrPort) (wv.Listener, error) {
	if local.Addr().IsUnspecified() { // ND2's wildcard would take the port from the adapter's addresses.
		return nil, fault.New(nd.NotSupported, "an ND2 adapter serves only the loopback addresses that it lists")
	}
	if err := d.retain(); err != nil {
		return nil, err
	}
	created, status := d.adapter.create(ndabi.AdapterCreateListener, &ndabi.IIDListener, d.file())
	if err := d.check(status, "create a listener"); err != nil {
		d.release()
		return nil, err
	}
	l := &listener{device: d, object: created, resumed: make(chan struct{}, 1)}
	if err := d.check(created.bind(ndabi.ListenerBind, local), "bind a listener"); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

func (l *listener) Listen(deliver func(wv.Acceptor)) error {
	const unlimited = 0 // The layer above keeps the backlog.
	if err := l.device.check(l.object.call(ndabi.ListenerListen, unlimited), "listen"); err != nil {
		return err
	}
	var ctx context.Context
	ctx, l.stop = context.WithCancel(context.Background())
	background.GoIn(&l.taker, func() { l.takeRequests(ctx, deliver) })
	return nil
}

func (l *listener) takeRequests(ctx context.Context, deliver func(wv.Acceptor)) {
	for retry := firstRetry; ctx.Err() == nil && !l.device.removed.Load(); {
		if l.paused.Load() {
			select {
			case <-l.resumed:
			case <-ctx.Done():
			}
			continue
		}
		request, err := l.takeRequest(ctx)
		switch {
		case err == nil:
			retry = firstRetry
			deliver(request)
		case ctx.Err() == nil:
			if retry < longestRetry {
				l.device.log.Warn("cannot take a connection request, and will try again", "error", err)
			}
			select {
			case <-time.After(retry):
			case <-ctx.Done():
			}
			retry = min(4*retry, longestRetry)
		}
	}
}

func (l *listener) takeRequest(ctx context.Context) (wv.Acceptor, error) {
	c, err := l.device.newConnection()
	if err != nil {
		return nil, err
	}
	status := l.device.port.start(l.object, ndabi.ListenerGetConnectionRequest, values(address(c.object))).await(ctx)
	if err = l.device.check(status, "take a connection request"); err == nil {
		c.state = requested
		err = c.readPeer()
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return acceptor{c}, nil
}

func (l *listener) Pause(paused bool) {
	l.paused.Store(paused)
	select {
	case l.resumed <- struct{}{}:
	default:
	}
}

func (l *listener) Close() error {
	if l.stop != nil {
		l.stop()
		l.taker.Wait()
	}
	l.object.release()
	l.device.release()
	return nil
}
