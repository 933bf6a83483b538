package ndnet

import (
	"net"

	"github.com/netdirect-go/netdirect/nd"
)

// ProviderOf tells what carries a connection: "ibv", "iwarp", "shm" or "ndspi",
// "tcp" for plain TCP, and "" for anything else. It looks through wrappers that have a
// NetConn method, such as crypto/tls's.
func ProviderOf(c net.Conn) string {
	switch c := unwrap(c).(type) {
	case *handle:
		return c.conn.adapter.Provider()
	case *net.TCPConn:
		return "tcp"
	}
	return ""
}

// ConnStats describes one connection at one moment.
type ConnStats struct {
	// QueuePair has the state, the addresses, and what the provider waits for.
	QueuePair nd.QueuePairStats
	// Unread is how many bytes have arrived that the program has yet to Read.
	Unread int
	// Waits says in a few words what a blocked Read or Write waits for. It is empty if none is blocked.
	Waits string
}

// StatsOf describes a connection, and reports whether it runs on a queue pair. It looks
// through wrappers as [ProviderOf] does. After Close, it tells only that the connection has ended.
func StatsOf(c net.Conn) (_ ConnStats, ok bool) {
	own, ok := unwrap(c).(*handle)
	if !ok {
		return ConnStats{}, false
	}
	own.controlling.Lock()
	defer own.controlling.Unlock()
	if own.isClosed.Load() {
		return ConnStats{QueuePair: nd.QueuePairStats{State: nd.StateEnded}}, true
	}
	return own.conn.stats(), true
}

func (c *conn) stats() ConnStats {
	stats := ConnStats{QueuePair: c.pair.Stats(), Waits: c.describeWaits()}
	c.mu.Lock()
	defer c.mu.Unlock()
	stats.Unread = c.in.unread
	return stats
}

func unwrap(c net.Conn) net.Conn {
	if wrapper, ok := c.(interface{ NetConn() net.Conn }); ok {
		return unwrap(wrapper.NetConn())
	}
	return c
}

func (c *conn) describeWaits() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch isWriting := c.writer.IsWaiting(); {
	case c.reuse.isKept:
		return "closed, and kept for the next dial"
	case isWriting && c.waitsForRead():
		return "a Write waits for the peer to Read"
	case isWriting && !c.out.canWrite():
		return "a Write waits for the peer's process to take earlier messages"
	case isWriting:
		return "a Write waits for its bytes to leave"
	case c.reader.IsWaiting():
		return "a Read waits for the peer to Write"
	}
	return ""
}
