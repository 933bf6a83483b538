package ndnet

import (
	"net"
	"runtime"
)

// A handle is the program's reference to a connection. The SDK keeps none, so the garbage
// collector closes a connection that the program has forgotten, as it does one of TCP.
type handle struct {
	*conn
	cleanup runtime.Cleanup
}

// handOut returns what the program gets for c, which may be plain TCP.
func handOut(c net.Conn) net.Conn {
	own, isOwn := c.(*conn)
	if !isOwn {
		return c
	}
	h := &handle{conn: own}
	h.cleanup = runtime.AddCleanup(h, func(c *conn) { go c.Close() }, own)
	return h
}

// Read implements net.Conn.
func (h *handle) Read(p []byte) (int, error) {
	n, err := h.conn.Read(p)
	runtime.KeepAlive(h)
	return n, err
}

// Write implements net.Conn.
func (h *handle) Write(p []byte) (int, error) {
	n, err := h.conn.Write(p)
	runtime.KeepAlive(h)
	return n, err
}

// Close implements net.Conn.
func (h *handle) Close() error {
	h.cleanup.Stop()
	return h.conn.Close()
}
