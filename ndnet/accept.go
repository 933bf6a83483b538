package ndnet

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/internal/base/background"
	"github.com/netdirect-go/netdirect/internal/listen"
	"github.com/netdirect-go/netdirect/nd"
)

const (
	// backlog bounds the connections that are being made or wait for Accept. Further
	// requests wait at the provider or in the kernel, and hold no buffers.
	backlog = 128

	// handshakeTime bounds the wait for a client to complete its connection. After
	// handshakeGrace it no longer counts against the backlog.
	handshakeTime  = requestTime + 5*time.Second
	handshakeGrace = 2 * time.Second

	// shortageTime is how long a lack of memory counts as passing.
	shortageTime = 2 * time.Second
)

// A listener completes handshakes ahead of Accept, as a kernel does for TCP, each
// on a goroutine of its own, so that a slow client holds up no other.
type listener struct {
	port      *listen.Listener
	open      context.Context // its cause is the error of Accept
	settings  settings
	acceptTCP bool
	address   net.Addr

	backlog    listen.Quota
	ready      chan net.Conn             // each holds a place in the backlog
	shortSince atomic.Pointer[time.Time] // nil unless the latest handshake lacked a resource

	readmitting sync.Mutex // held while a reused connection joins ready
	serving     sync.WaitGroup
	closed      atomic.Bool
}

func newListener(port *listen.Listener, s settings, acceptTCP bool) *listener {
	l := &listener{
		port: port, open: port.Context(), settings: s, acceptTCP: acceptTCP, address: net.TCPAddrFromAddrPort(port.Addr()),
		backlog: make(listen.Quota, backlog), ready: make(chan net.Conn, backlog),
	}
	background.GoIn(&l.serving, l.serve)
	return l
}

func (l *listener) serve() {
	for {
		select {
		case client := <-l.port.Clients():
			l.admit(client)
		case <-l.open.Done():
			return
		}
	}
}

func (l *listener) admit(client listen.Client) {
	switch {
	case !l.backlog.Acquire(l.open):
		client.Drop()
	case client.TCP != nil:
		counters.acceptedTCP.Add(1)
		l.ready <- client.TCP
	default:
		l.serving.Go(func() {
			defer client.Adapter.Release()
			l.answer(client.Adapter, client.Connector)
		})
	}
}

// answer takes over a request and its place in the backlog. A failure is the
// client's to report: servers take an error of Accept for the listener's end.
func (l *listener) answer(a *listen.Adapter, connector *cm.Connector) {
	var c *conn
	peer, err := peerHello(connector, roleDialer)
	if err == nil {
		c, err = newConn(a, connector, l.settings, reuse{listener: l})
	}
	if err != nil {
		refuse(a, connector, l.advise(err), err)
		connector.Close()
		l.backlog.Release()
		return
	}
	if !l.backlog.AwaitClient(l.open, handshakeGrace, func() bool { return l.handshake(c, peer) }) {
		c.release()
		return
	}
	c.establish()
	l.ready <- c
}

func (l *listener) handshake(c *conn, peer hello) bool {
	ctx, cancel := context.WithTimeout(l.open, handshakeTime)
	defer cancel()
	err := c.meet(peer, false)
	if err == nil {
		err = c.connector.Accept(ctx, c.pair, cm.Params{PrivateData: c.group.hello().marshal()})
	}
	if err != nil {
		refuse(c.adapter, c.connector, l.advise(err), err) // if Accept has not answered yet
		return false
	}
	l.shortSince.Store(nil)
	return true
}

// advise tells a client what to do about a failure to serve it.
func (l *listener) advise(err error) advice {
	switch status := nd.StatusOf(err); {
	case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE): // for which TCP's clients wait too
		return adviceBusy
	case (status == nd.InsufficientResources || status == nd.NoMemory) && l.shortageMayPass():
		return adviceBusy
	case l.acceptTCP:
		return adviceTCP
	}
	return adviceNone
}

// shortageMayPass notes a lack of memory. That may pass if it is new, or if the
// memory is held by connections that the program has yet to accept.
func (l *listener) shortageMayPass() bool {
	now := time.Now()
	l.shortSince.CompareAndSwap(nil, &now)
	since := l.shortSince.Load()
	return since == nil || now.Sub(*since) < shortageTime || len(l.ready) > 0
}

// Accept implements net.Listener.
func (l *listener) Accept() (net.Conn, error) {
	if l.open.Err() == nil {
		select {
		case c := <-l.ready:
			l.backlog.Release()
			return handOut(c), nil
		case <-l.open.Done():
		}
	}
	return nil, opError("accept", nil, l.address, context.Cause(l.open))
}

// Addr implements net.Listener.
func (l *listener) Addr() net.Addr { return l.address }

// Close implements net.Listener. It resets the connections that nobody has accepted.
func (l *listener) Close() error {
	if l.closed.Swap(true) {
		return opError("close", nil, l.address, errClosed)
	}
	l.port.Close(errClosed)
	l.serving.Wait()
	l.readmitting.Lock()
	l.readmitting.Unlock() //nolint:staticcheck // only the wait matters
	for {
		select {
		case c := <-l.ready:
			reset(c)
		default:
			return nil
		}
	}
}

// reset ends a connection that the program has not got.
func reset(c net.Conn) {
	if c, ok := c.(*conn); ok {
		c.release()
		return
	}
	listen.Reset(c)
}
