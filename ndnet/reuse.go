package ndnet

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/netdirect-go/netdirect/internal/core/queue"
	"github.com/netdirect-go/netdirect/internal/listen"
)

// On shm, setting up a queue pair costs several times as much as a TCP connection. So one that both
// programs have closed stays for a moment, and carries the next dial to the same listener. That takes
// one message each way. Other providers cannot do so, because each connection needs a new port, and
// only those of shm are the SDK's own to make up.
const (
	// reuseTime is how long a queue pair waits after a Close, for the peer's Close and the next dial.
	reuseTime = 50 * time.Millisecond
	// maxSpares bounds those that the dials of one adapter can choose from.
	maxSpares = 64
)

// A destination is where a dial goes. Loopback is another place in each network namespace.
type destination struct {
	address   netip.AddrPort
	namespace uint64
}

// reuse is what a connection knows about carrying another.
type reuse struct {
	listener *listener // nil on the dialer's side
	dialed   destination

	// The connection's lock guards the rest.
	port      uint16 // that the listener's side holds of reusedPorts, or 0
	isKept    bool   // the queue pair outlives the Close, for reuseTime
	isIdle    bool   // Close is done, and the connection has been neither offered nor opened again
	isOpening bool   // the dialer has asked for the next connection, and has no answer yet
}

// mayKeep reports whether the queue pair may outlive a Close.
func (c *conn) mayKeep() bool { return c.isReusable() && !c.out.hasUnsentPayload() }

func (c *conn) isReusable() bool { return !c.isPaced && c.adapter.Provider() == listen.SHM }

// keep follows the Close of a connection that isKept, once its last message has left.
func (c *conn) keep() {
	c.background = time.AfterFunc(reuseTime, c.release)
	c.reuse.isIdle = true
	c.offerOrReopen()
	if c.reuse.listener != nil { // No caller polls for the dialer's request.
		c.queue.Arm()
	}
}

// offerOrReopen takes the next step for a connection that both programs may be done with.
func (c *conn) offerOrReopen() {
	switch r := &c.reuse; {
	case !r.isKept || !r.isIdle || !c.in.isPeerClosed || c.ended != nil:
	case r.listener == nil:
		r.isIdle = false
		c.group.addSpare(c)
	case r.isOpening && !r.listener.readmit(c):
		c.end(errClosed) // The dialer then makes a new connection, which waits or is refused.
	}
}

// receiveOpen acts on a dialer's request for the next connection, or on the listener's answer.
func (c *conn) receiveOpen(h header, length int) error {
	switch r := &c.reuse; {
	case h.flags != flagOpen || length != headerSize:
		return violation("a message with the flags %#x and %d bytes opened a connection", h.flags, length)
	case r.listener == nil && r.isOpening:
		c.local = withPort(c.local, uint16(h.window))
		c.restart()
		c.reader.Wake()
	case r.listener != nil && !r.isOpening && c.in.isPeerClosed && c.out.announced&flagClosed != 0:
		r.isOpening = true
		c.offerOrReopen()
	default:
		return violation("it opened a connection that both ends had not closed")
	}
	return nil
}

// takeBack keeps the timer from releasing a closed connection, unless it is too late.
func (c *conn) takeBack() bool {
	if c.ended != nil || !c.background.Stop() {
		return false
	}
	c.background = nil
	return true
}

func (c *conn) sendOpen(port uint16) {
	c.out.flags, c.in.owed.window = flagOpen, uint32(port)
	if _, err := c.send(nil); err != nil {
		c.end(lost(err))
	}
	c.out.flags, c.out.announced = 0, 0
}

// restart begins the next connection.
func (c *conn) restart() {
	c.closed, c.in.finished, c.in.isPeerClosed, c.in.isShut, c.out.knowsEnd = false, false, false, false, false
	c.reuse.isKept, c.reuse.isIdle, c.reuse.isOpening = false, false, false
	c.setDeadline(&c.reader, time.Time{})
	c.setDeadline(&c.writer, time.Time{})
	counters.established.Add(1)
}

// readmit queues the next connection of c for Accept, if there is room now. The lock of c is held.
func (l *listener) readmit(c *conn) bool {
	l.readmitting.Lock()
	defer l.readmitting.Unlock()
	if l.open.Err() != nil || !l.backlog.TryAcquire() {
		return false
	}
	if c.reuse.port = reusedPorts.exchange(c.reuse.port); c.reuse.port == 0 || !c.takeBack() {
		l.backlog.Release()
		return false
	}
	c.remote = withPort(c.remote, c.reuse.port)
	c.restart()
	c.sendOpen(c.reuse.port)
	l.ready <- c
	return true
}

// redial returns the next connection on a spare queue pair, or nil if there is none, or the listener does not grant it.
func (g *connGroup) redial(ctx context.Context, to destination) *conn {
	for ctx.Err() == nil {
		c := g.takeSpare(to)
		if c == nil {
			break
		}
		switch isOurs, isOpen := c.reopen(ctx); {
		case isOpen:
			return c
		case isOurs:
			c.release()
			return nil
		}
	}
	return nil
}

// reopen asks the listener for the next connection. If c isOurs and not open, the caller must release it.
func (c *conn) reopen(ctx context.Context) (isOurs, isOpen bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.takeBack() {
		return false, false
	}
	isDialing := true // guarded by the lock
	defer context.AfterFunc(ctx, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if isDialing && c.reuse.isOpening {
			c.setDeadline(&c.reader, time.Now())
		}
	})()
	c.reuse.isOpening = true
	c.setDeadline(&c.reader, time.Now().Add(requestTime))
	for c.sendOpen(0); c.reuse.isOpening && c.ended == nil && !c.reader.expired; {
		c.block(&c.reader, queue.Unknown)
	}
	isDialing = false
	if c.reuse.isOpening {
		c.end(errClosed) // so that a late answer opens nothing
	}
	return true, !c.reuse.isOpening
}

func (g *connGroup) addSpare(c *conn) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.spares) == maxSpares {
		g.spares = slices.Delete(g.spares, 0, 1)
	}
	g.spares = append(g.spares, c)
}

// takeSpare takes the latest, so that a surplus runs out of time.
func (g *connGroup) takeSpare(to destination) *conn {
	g.mu.Lock()
	defer g.mu.Unlock()
	for i, c := range slices.Backward(g.spares) {
		if c.reuse.dialed == to {
			g.spares = slices.Delete(g.spares, i, i+1)
			return c
		}
	}
	return nil
}
