package connect

import (
	"net/netip"

	"github.com/netdirect-go/netdirect/nd"
)

func (c *Connector) logEstablished(p peer) {
	c.adapter.Log.Info("connection established", "local", p.local, "peer", p.remote, "inbound_reads", p.inbound, "outbound_reads", p.outbound)
}

func (c *Connector) logFailure(remote netip.AddrPort, err error) {
	c.adapter.Log.Warn("connection not established", "peer", remote, "error", err)
}

// logEnd tells why the connection ended, if there was one. The lock is held.
func (c *Connector) logEnd() {
	if c.state != establishing && c.state != established {
		return
	}
	switch nd.StatusOf(c.endCause) {
	case nd.ConnectionDisconnected, nd.Canceled:
		c.adapter.Log.Info("connection ended", "local", c.peer.local, "peer", c.peer.remote, "reason", c.endCause)
	default:
		c.adapter.Log.Warn("connection failed", "local", c.peer.local, "peer", c.peer.remote, "error", c.endCause)
	}
}

func (l *Listener) logFailure(local netip.AddrPort, err error) {
	l.adapter.Log.Warn("not listening", "local", local, "error", err)
}
