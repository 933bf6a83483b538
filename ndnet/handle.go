package ndnet

import (
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// A handle is the program's reference to a connection. The SDK keeps none, so the garbage
// collector closes a connection that the program has forgotten, as it does one of TCP.
//
// No call passes a handle after its Close, because the conn may go on to serve another.
type handle struct {
	conn          *conn
	local, remote net.Addr
	cleanup       runtime.Cleanup
	isClosed      atomic.Bool

	// Each is held through a call: a Read, a Write, or any other. Close takes all three.
	reading, writing, controlling sync.Mutex
}

// handOut returns what the program gets for c, which may be plain TCP.
func handOut(c net.Conn) net.Conn {
	own, isOwn := c.(*conn)
	if !isOwn {
		return c
	}
	h := &handle{conn: own, local: own.local, remote: own.remote}
	h.cleanup = runtime.AddCleanup(h, func(c *conn) { go c.Close() }, own)
	return h
}

func (h *handle) errClosed(op string) error { return opError(op, h.local, h.remote, errClosed) }

// Read implements net.Conn.
func (h *handle) Read(p []byte) (int, error) {
	h.reading.Lock()
	defer h.reading.Unlock()
	if h.isClosed.Load() {
		return 0, h.errClosed("read")
	}
	return h.conn.Read(p)
}

// Write implements net.Conn.
func (h *handle) Write(p []byte) (int, error) {
	h.writing.Lock()
	defer h.writing.Unlock()
	if h.isClosed.Load() {
		return 0, h.errClosed("write")
	}
	return h.conn.Write(p)
}

func (h *handle) control(op string, call func() error) error {
	h.controlling.Lock()
	defer h.controlling.Unlock()
	if h.isClosed.Load() {
		return h.errClosed(op)
	}
	return call()
}

// Close implements net.Conn.
func (h *handle) Close() error {
	if h.isClosed.Swap(true) {
		return h.errClosed("close")
	}
	h.cleanup.Stop()
	h.conn.close(func() {
		for _, call := range [...]*sync.Mutex{&h.reading, &h.writing, &h.controlling} {
			call.Lock()
			call.Unlock() //nolint:staticcheck // only the wait matters
		}
	})
	return nil
}

// CloseRead is that of [net.TCPConn].
func (h *handle) CloseRead() error { return h.control("close", h.conn.CloseRead) }

// CloseWrite is that of [net.TCPConn].
func (h *handle) CloseWrite() error { return h.control("close", h.conn.CloseWrite) }

// SetDeadline implements net.Conn.
func (h *handle) SetDeadline(t time.Time) error {
	return h.control("set", func() error { return h.conn.SetDeadline(t) })
}

// SetReadDeadline implements net.Conn.
func (h *handle) SetReadDeadline(t time.Time) error {
	return h.control("set", func() error { return h.conn.SetReadDeadline(t) })
}

// SetWriteDeadline implements net.Conn.
func (h *handle) SetWriteDeadline(t time.Time) error {
	return h.control("set", func() error { return h.conn.SetWriteDeadline(t) })
}

// LocalAddr implements net.Conn.
func (h *handle) LocalAddr() net.Addr { return h.local }

// RemoteAddr implements net.Conn.
func (h *handle) RemoteAddr() net.Addr { return h.remote }
