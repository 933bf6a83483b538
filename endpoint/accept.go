package endpoint

import (
	"context"
	"errors"
	"time"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/listen"
	"github.com/netdirect-go/netdirect/nd"
)

const (
	// handshakeLimit bounds the wait for a client's CompleteConnect.
	handshakeLimit = 15 * time.Second

	// An Accept waits for its client alone for a grace period, so that each call
	// normally has one client. The period halves with each slow one. Its minimum bounds
	// how fast clients that stall can have endpoints made.
	maxGrace = 250 * time.Millisecond
	minGrace = 10 * time.Millisecond
)

// Accept waits for the next client and connects to it. Several calls may run at once. If
// Prepare fails or the Config is wrong, Accept rejects one client and returns the error. The
// listener stays usable.
//
// A slow client does not hold up the others. If it has not finished connecting within a
// quarter of a second, Accept also answers the next clients, and returns the first that
// connects. An unfinished handshake goes on after Accept has returned, even if ctx has ended.
// A later Accept then returns that endpoint, which was made with the earlier call's Config. So
// store what Prepare makes by its endpoint, for example in a map, and not in a variable of one
// call.
//
// If a client leaves during the handshake, or stalls in it for 15 seconds, its endpoint is
// closed; see [Endpoint.OnClose].
func (l *Listener) Accept(ctx context.Context, config Config) (*Endpoint, error) {
	const op = "Accept"
	if l.isMissing() {
		return nil, fault.Missing(op, "listener")
	}
	if l.isClosed() {
		return nil, fault.In(op, fault.Closed("listener"))
	}
	call := &acceptCall{listener: l, connected: make(chan *Endpoint), returned: make(chan struct{})}
	defer close(call.returned)

	open := l.port.Context()
	for grace := maxGrace; ctx.Err() == nil && open.Err() == nil; {
		select {
		case e := <-call.connected:
			return e, nil
		case e := <-l.late:
			return e, nil
		case client := <-l.port.Clients():
			if e, err := call.serve(ctx, client, &config, grace); e != nil || err != nil {
				return e, err
			}
			grace = max(grace/2, minGrace)
		case <-ctx.Done():
		case <-open.Done():
		}
	}
	if open.Err() != nil {
		return nil, fault.In(op, context.Cause(open))
	}
	return nil, fault.In(op, fault.Interrupted(ctx))
}

func (l *Listener) isClosed() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.closed
}

// An acceptCall is one call of Accept. It gets the endpoints that it has answered, for
// as long as it has not returned.
type acceptCall struct {
	listener  *Listener
	connected chan *Endpoint
	returned  chan struct{}
}

// serve answers a client, and waits at most grace for it. It returns neither an endpoint
// nor an error if the client is slow or has left.
func (c *acceptCall) serve(ctx context.Context, client listen.Client, config *Config, grace time.Duration) (*Endpoint, error) {
	e, handshake := &Endpoint{adapter: client.Adapter, connector: client.Connector}, new(nd.Overlapped)
	if err := e.startAccept(config, handshake); err != nil {
		e.drop()
		if errors.Is(err, nd.DeviceRemoved) && c.listener.Adapter() == nil {
			return nil, nil // The listener goes on with its other adapters.
		}
		return nil, err
	}
	failed := make(chan struct{})
	if !c.listener.goUnlessClosed(func() { c.finish(e, handshake, failed) }) {
		e.drop()
		return nil, nil
	}
	select {
	case e := <-c.connected:
		return e, nil
	case <-failed:
	case <-time.After(grace):
	case <-ctx.Done():
	}
	return nil, nil
}

// startAccept returns the failures that are the program's to hear of. Those that the
// client causes are left in handshake, or will be.
func (e *Endpoint) startAccept(config *Config, handshake *nd.Overlapped) (err error) {
	if e.peerData, err = e.connector.GetPrivateData(); err != nil {
		return err
	}
	if err := e.createQueues(config.QueuePair); err != nil {
		return err
	}
	params, err := config.prepare(e)
	if err != nil {
		if tooLong := e.connector.Reject(params.PrivateData); errors.Is(tooLong, nd.InvalidBufferSize) {
			err = errors.Join(err, tooLong)
		}
		return err
	}
	switch err := e.connector.AcceptAsync(e.pair, params, handshake); nd.StatusOf(err) {
	case nd.Pending, nd.ConnectionAborted, nd.ConnectionDisconnected, nd.ConnectionRefused, nd.IOTimeout, nd.HostUnreachable, nd.NetworkUnreachable:
		return nil
	default:
		return err
	}
}

func (l *Listener) goUnlessClosed(f func()) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closed {
		l.handshakes.Go(f)
	}
	return !l.closed
}

// finish awaits a handshake, and gives the endpoint to this call or a later one.
// Otherwise it closes the endpoint, and then failed.
func (c *acceptCall) finish(e *Endpoint, handshake *nd.Overlapped, failed chan<- struct{}) {
	open := c.listener.port.Context()
	limited, cancel := context.WithTimeout(open, handshakeLimit)
	defer cancel()
	if handshake.Wait(limited) == nil {
		if e.watchEnd(); c.deliver(open, e) {
			return
		}
	}
	e.drop()
	close(failed)
}

func (c *acceptCall) deliver(open context.Context, e *Endpoint) bool {
	select {
	case c.connected <- e:
		return true
	case <-c.returned:
	case <-open.Done():
		return false
	}
	select {
	case c.listener.late <- e:
		return true
	case <-open.Done():
		return false
	}
}
