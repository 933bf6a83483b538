package ndnet

import (
	"context"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/netdirect-go/netdirect/cm"
)

// backlog bounds the connections that are being made or wait for Accept. Further
// requests wait at the provider, and hold no buffers.
const backlog = 128

// providerBacklog bounds those, since each may hold a descriptor.
const providerBacklog = 1024

// graceTime is how long a handshake may take while others wait for its place.
const graceTime = 2 * time.Second

// A listener completes handshakes ahead of Accept, as a kernel does for TCP, each
// on a goroutine of its own, so that a slow client holds up no other.
type listener struct {
	settings settings
	address  net.Addr
	doors    []door

	places chan struct{} // holds a token for each connection in the backlog
	ready  chan *conn

	mu      sync.Mutex
	shaking []*handshake // oldest first

	serving sync.WaitGroup
	working atomic.Int32    // doors that have not failed
	open    context.Context // its cause is the error of Accept
	stop    context.CancelCauseFunc
	closed  atomic.Bool
}

func newListener(s settings, address net.Addr, doors []door) *listener {
	l := &listener{settings: s, address: address, doors: doors, places: make(chan struct{}, backlog), ready: make(chan *conn, backlog)}
	l.open, l.stop = context.WithCancelCause(context.Background())
	l.working.Store(int32(len(doors)))
	for _, d := range doors {
		l.serving.Go(func() {
			if err := l.serve(d); l.working.Add(-1) == 0 {
				l.stop(err)
			}
		})
	}
	return l
}

// serve takes requests until the listener is closed or the door's device fails.
func (l *listener) serve(d door) error {
	for {
		connector, err := d.hub.adapter.CreateConnector()
		if err != nil {
			return err
		}
		if err := l.awaitRequest(d, connector); err != nil {
			connector.Close()
			return err
		}
		l.serving.Go(func() {
			if c := l.answer(d.hub, connector); c != nil {
				l.ready <- c
			} else {
				<-l.places
			}
		})
	}
}

func (l *listener) awaitRequest(d door, connector *cm.Connector) error {
	if err := d.listener.GetConnectionRequest(l.open, connector); err != nil {
		return err
	}
	if len(l.places) == backlog {
		defer l.hurryOldest()()
	}
	select {
	case l.places <- struct{}{}:
		return nil
	case <-l.open.Done():
		return errClosed
	}
}

// A handshake is one that is under way.
type handshake struct {
	began  time.Time
	cancel context.CancelFunc
}

// hurryOldest has the oldest handshake make way once it has had its grace, unless
// stop is called first.
func (l *listener) hurryOldest() (stop func() bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.shaking) == 0 {
		return func() bool { return false }
	}
	oldest := l.shaking[0]
	return time.AfterFunc(graceTime-time.Since(oldest.began), oldest.cancel).Stop
}

// track lists a handshake until done is called.
func (l *listener) track(cancel context.CancelFunc) (done func()) {
	h := &handshake{time.Now(), cancel}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.shaking = append(l.shaking, h)
	return func() {
		cancel()
		l.mu.Lock()
		defer l.mu.Unlock()
		l.shaking = slices.DeleteFunc(l.shaking, func(other *handshake) bool { return other == h })
	}
}

// answer returns the connection, or nil. A failure is the client's to report:
// servers take an error of Accept for the listener's end.
func (l *listener) answer(h *hub, connector *cm.Connector) *conn {
	var c *conn
	peer, err := peerHello(connector)
	if err == nil {
		c, err = newConn(h, connector, l.settings.linger)
	}
	if err != nil {
		refuse(h, connector, err)
		connector.Close()
		return nil
	}
	ctx, cancel := context.WithTimeout(l.open, handshakeTime)
	defer l.track(cancel)()
	if c.meet(peer, false) != nil || connector.Accept(ctx, c.pair, cm.Params{PrivateData: ourHello.marshal()}) != nil {
		c.release()
		return nil
	}
	c.establish()
	return c
}

// Accept implements net.Listener.
func (l *listener) Accept() (net.Conn, error) {
	if l.open.Err() == nil {
		select {
		case c := <-l.ready:
			<-l.places
			return c, nil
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
	l.stop(errClosed)
	l.serving.Wait()
	defer closeDoors(l.doors)
	for {
		select {
		case c := <-l.ready:
			c.release()
		default:
			return nil
		}
	}
}
