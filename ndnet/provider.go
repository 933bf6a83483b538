package ndnet

import "net"

// ProviderOf tells what carries a connection: "ibv", "iwarp", "shm" or "ndspi",
// "tcp" for plain TCP, and "" for anything else. It looks through wrappers that have a
// NetConn method, such as crypto/tls's.
func ProviderOf(c net.Conn) string {
	switch c := c.(type) {
	case *conn:
		return c.adapter.Provider()
	case *net.TCPConn:
		return "tcp"
	case interface{ NetConn() net.Conn }:
		return ProviderOf(c.NetConn())
	}
	return ""
}
