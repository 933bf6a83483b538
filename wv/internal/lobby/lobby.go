// Package lobby is the listener of the software providers. It holds new
// connections until they have said what they want, so that silent or garbage
// clients cannot starve the others.
package lobby

import (
	"errors"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/netdirect-go/netdirect/internal/sealed"
	"github.com/netdirect-go/netdirect/wv"
)

const (
	// greetingTime is how long a client has to send its request.
	greetingTime = 10 * time.Second
	// With capacity clients in the lobby, the oldest makes way for the next,
	// once it has had graceTime.
	capacity  = 256
	graceTime = 250 * time.Millisecond

	// retryTime is the pause after a failed accept, as when descriptors run out.
	// The kernel keeps the clients meanwhile.
	retryTime = 20 * time.Millisecond
)

// A Lobby is a wv.Listener.
type Lobby struct {
	sealed.Impl
	socket  net.Listener
	greet   func(net.Conn) wv.Acceptor
	seats   chan struct{}
	closing chan struct{}
	running sync.WaitGroup

	mu      sync.Mutex
	deliver func(wv.Acceptor)
	guests  []*guest // oldest first
}

type guest struct {
	conn    net.Conn
	arrived time.Time
}

// Open serves socket. Greet reads a client's request, under a read deadline that
// the lobby sets, or else closes the connection and returns nil.
func Open(socket net.Listener, greet func(net.Conn) wv.Acceptor) *Lobby {
	l := &Lobby{socket: socket, greet: greet, seats: make(chan struct{}, capacity), closing: make(chan struct{})}
	l.running.Go(l.accept)
	return l
}

// Listen implements wv.Listener.
func (l *Lobby) Listen(deliver func(wv.Acceptor)) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.deliver = deliver
	return nil
}

func (l *Lobby) accept() {
	defer l.hurry(capacity, 0)
	for l.awaitSeat() {
		conn, err := l.socket.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			<-l.seats
			time.Sleep(retryTime)
			continue
		}
		g := &guest{conn, time.Now()}
		_ = conn.SetReadDeadline(g.arrived.Add(greetingTime))
		l.mu.Lock()
		l.guests = append(l.guests, g)
		l.mu.Unlock()
		l.running.Go(func() { l.attend(g) })
	}
}

func (l *Lobby) awaitSeat() bool {
	if len(l.seats) == capacity {
		l.hurry(1, graceTime)
	}
	select {
	case l.seats <- struct{}{}:
		return true
	case <-l.closing:
		return false
	}
}

// hurry cuts the time of the oldest guests, up to count of them, to stay.
func (l *Lobby) hurry(count int, stay time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, g := range l.guests[:min(count, len(l.guests))] {
		_ = g.conn.SetReadDeadline(g.arrived.Add(stay))
	}
}

func (l *Lobby) attend(g *guest) {
	request := l.greet(g.conn)
	l.mu.Lock()
	l.guests = slices.DeleteFunc(l.guests, func(other *guest) bool { return other == g })
	deliver := l.deliver
	l.mu.Unlock()
	<-l.seats
	switch {
	case request == nil:
	case deliver == nil:
		_ = request.Close() // refuses it
	default:
		_ = g.conn.SetReadDeadline(time.Time{})
		deliver(request)
	}
}

// Close implements wv.Listener.
func (l *Lobby) Close() error {
	close(l.closing)
	_ = l.socket.Close() // the port is free whatever it says
	l.running.Wait()
	return nil
}
