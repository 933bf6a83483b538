package softcm

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/netdirect-go/netdirect/internal/base/background"
	"github.com/netdirect-go/netdirect/wv"
)

const (
	// requestTime is how long a client has to send its request. While
	// maxPendingHandshakes clients owe theirs, the oldest has only
	// shortRequestTime, so that silent clients cannot starve the others.
	requestTime          = 10 * time.Second
	shortRequestTime     = 250 * time.Millisecond
	maxPendingHandshakes = 256

	// retryTime is the pause after a failed accept, as when descriptors run out.
	// The kernel keeps the clients meanwhile.
	retryTime = 20 * time.Millisecond
)

type listener struct {
	transport Transport
	socket    net.Listener
	slots     chan struct{} // a semaphore for the pending handshakes
	closing   chan struct{}
	running   sync.WaitGroup

	mu                sync.Mutex // guards the fields below
	deliver           func(wv.Acceptor)
	pendingHandshakes []*handshake  // oldest first
	resumed           chan struct{} // nil unless paused
}

// A handshake is a connection whose request has not been read yet.
type handshake struct {
	conn     net.Conn
	accepted time.Time
}

// NewListener returns a listener that holds the port of local.
func NewListener(transport Transport, local netip.AddrPort) (wv.Listener, error) {
	socket, err := transport.Listen(local)
	if err != nil {
		return nil, err
	}
	l := &listener{transport: transport, socket: socket, slots: make(chan struct{}, maxPendingHandshakes), closing: make(chan struct{})}
	background.GoIn(&l.running, l.acceptLoop)
	return l, nil
}

func (l *listener) Listen(deliver func(wv.Acceptor)) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.deliver = deliver
	return nil
}

// Pause leaves the clients in the kernel's queue, where they cost no descriptor.
func (l *listener) Pause(paused bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case paused && l.resumed == nil:
		l.resumed = make(chan struct{})
	case !paused && l.resumed != nil:
		close(l.resumed)
		l.resumed = nil
	}
}

// awaitResume waits while the listener is paused and open.
func (l *listener) awaitResume() {
	l.mu.Lock()
	resumed := l.resumed
	l.mu.Unlock()
	if resumed != nil {
		select {
		case <-resumed:
		case <-l.closing:
		}
	}
}

func (l *listener) acceptLoop() {
	defer l.shortenDeadlines(maxPendingHandshakes, 0)
	for l.acquireSlot() {
		l.awaitResume()
		conn, err := l.socket.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			<-l.slots
			time.Sleep(retryTime)
			continue
		}
		h := &handshake{conn, time.Now()}
		_ = conn.SetReadDeadline(h.accepted.Add(requestTime))
		l.mu.Lock()
		l.pendingHandshakes = append(l.pendingHandshakes, h)
		l.mu.Unlock()
		l.running.Go(func() { l.serve(h) })
	}
}

// acquireSlot waits for room for a handshake. It fails if the listener closes.
func (l *listener) acquireSlot() bool {
	if len(l.slots) == maxPendingHandshakes {
		l.shortenDeadlines(1, shortRequestTime)
	}
	select {
	case l.slots <- struct{}{}:
		return true
	case <-l.closing:
		return false
	}
}

// shortenDeadlines gives the oldest handshakes, up to count of them, only limit
// from their start.
func (l *listener) shortenDeadlines(count int, limit time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, h := range l.pendingHandshakes[:min(count, len(l.pendingHandshakes))] {
		_ = h.conn.SetReadDeadline(h.accepted.Add(limit))
	}
}

// serve reads the request of h, and delivers or rejects it.
func (l *listener) serve(h *handshake) {
	request := readRequest(l.transport, h.conn)
	l.mu.Lock()
	l.pendingHandshakes = slices.DeleteFunc(l.pendingHandshakes, func(other *handshake) bool { return other == h })
	deliver := l.deliver
	l.mu.Unlock()
	defer func() { <-l.slots }() // only once the request counts against the backlog
	switch {
	case request == nil:
	case deliver == nil:
		_ = request.Close() // This rejects it.
	default:
		_ = h.conn.SetReadDeadline(time.Time{})
		deliver(request)
	}
}

func (l *listener) Close() error {
	close(l.closing)
	_ = l.socket.Close() // The port is free even after an error.
	l.running.Wait()
	return nil
}
