package listen

import (
	"errors"
	"io"
	"net"
	"sync/atomic"
)

// Reset ends a plain TCP connection that the program has not got.
func Reset(c net.Conn) {
	if tcp, ok := c.(interface{ SetLinger(int) error }); ok {
		_ = tcp.SetLinger(0) // fails only if it is closed already
	}
	c.Close()
}

// An unheardConn is a TCP connection whose client had not spoken when it was
// accepted. If that proves to be a late client of iWARP, the program reads none of
// its bytes, and the connection ends so that the client tries again.
type unheardConn struct {
	*net.TCPConn
	heard atomic.Bool
}

// NetConn returns the connection itself, as the method of crypto/tls does.
func (c *unheardConn) NetConn() net.Conn { return c.TCPConn }

// Read implements net.Conn.
func (c *unheardConn) Read(p []byte) (int, error) {
	if len(p) > 0 {
		if err := c.hear(); err != nil {
			return 0, err
		}
	}
	return c.TCPConn.Read(p)
}

// WriteTo implements io.WriterTo.
func (c *unheardConn) WriteTo(w io.Writer) (int64, error) {
	if err := c.hear(); errors.Is(err, io.EOF) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	return c.TCPConn.WriteTo(w)
}

// hear waits for the client's first bytes, unless they have come.
func (c *unheardConn) hear() error {
	if c.heard.Load() {
		return nil
	}
	first, err := peek(c.TCPConn, len(mpaKey))
	switch {
	case err != nil:
		return &net.OpError{Op: "read", Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: err}
	case first == mpaKey:
		_ = c.CloseWrite() // fails only if it has ended already
		return io.EOF
	}
	c.heard.Store(true)
	return nil
}
