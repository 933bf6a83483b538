package ndnet

import (
	"net"
	"sync"
	"time"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/internal/listen"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
)

// A conn is a byte stream carried by Sends. Two limits pace its writer. Credits,
// one for each posted Receive, come back as soon as the peer's process has taken
// a message. The window, in bytes, comes back when the peer's program has read them.
//
// The order of locks: reading or writing; a poller's polling or a schedule's
// visiting; a conn's mu; and then the mu of a poller, a schedule or the pool.
type conn struct {
	adapter       *listen.Adapter
	group         *connGroup
	poller        *poller
	pair          *qp.QueuePair
	connector     *cm.Connector
	local, remote net.Addr
	lingerTime    time.Duration

	reading, writing sync.Mutex // held through a Read, and through a Write

	mu             sync.Mutex
	reader, writer direction
	in             inbound
	out            outbound
	established    bool
	closed         bool  // by the program
	ended          error // why no more messages come or go
	flushed        bool  // the provider ended it, so it needs no Disconnect
	disconnect     nd.Overlapped
	background     *time.Timer // releases a connection that has outlived its Close

	// Until so many messages have arrived, the peer may be prompted for more.
	promptUntil                       uint64
	confirmScheduled, reviewScheduled bool
	postedWhenScheduled               uint // out.posted when confirmScheduled was set
}

// newConn returns a connection with its Receives posted. It takes over connector,
// unless it fails.
func newConn(a *listen.Adapter, connector *cm.Connector, s settings) (*conn, error) {
	c := &conn{adapter: a, group: groupOf(a, s.maxPoolBytes), lingerTime: s.linger}
	c.reader.wake, c.writer.wake = make(chan struct{}, 1), make(chan struct{}, 1)
	if err := c.group.add(c); err != nil {
		return nil, err
	}
	a.Retain()
	if err := c.createPair(connector); err != nil {
		c.release()
		return nil, err
	}
	return c, nil
}

func (c *conn) createPair(connector *cm.Connector) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.out.inlineSize = min(headerSize+c.group.info.InlineRequestThreshold, c.group.info.MaxInlineDataSize)
	c.pair, err = c.group.adapter.CreateQueuePair(qp.Config{
		ReceiveCQ:              c.poller.queue,
		InitiatorCQ:            c.poller.queue,
		Context:                c,
		ReceiveQueueDepth:      receiveDepth,
		InitiatorQueueDepth:    sendDepth,
		MaxReceiveRequestSge:   1,
		MaxInitiatorRequestSge: 1,
		InlineDataSize:         c.out.inlineSize,
	})
	if err == nil {
		err = c.postFirstReceives()
	}
	if err == nil {
		c.connector = connector
	}
	return err
}

// meet takes the peer's terms, before the connection is established.
//
// On iWARP the dialer must send first. So the listener starts without credits,
// and the dialer owes it all of them.
func (c *conn) meet(peer hello, dialing bool) error {
	local, err := c.connector.GetLocalAddress()
	if err != nil {
		return err
	}
	remote, err := c.connector.GetPeerAddress()
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.local, c.remote = net.TCPAddrFromAddrPort(local), net.TCPAddrFromAddrPort(remote)
	c.out.peer = peer
	grant := header{order: peer.order, window: peer.window}
	if dialing {
		grant.receives, c.in.owed = peer.receives, header{receives: receiveDepth, order: minOrder}
	}
	return c.out.credit(grant)
}

// LocalAddr implements net.Conn.
func (c *conn) LocalAddr() net.Addr { return c.local }

// RemoteAddr implements net.Conn.
func (c *conn) RemoteAddr() net.Addr { return c.remote }

func (c *conn) failure(op string, err error) error { return opError(op, c.local, c.remote, err) }

// complete acts on the result of one of the connection's requests.
func (c *conn) complete(result *nd.Result) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.ended != nil:
		return
	case result.RequestType == nd.RequestTypeSend:
		// A failure is left to the Receives, which report it after the last message.
		if result.Status == nd.Success {
			c.retireSends()
		}
	case result.Status != nd.Success:
		c.flushed = true
		c.end(lost(c.pair.Err()))
	default:
		if err := c.receive(result.BytesTransferred); err != nil {
			c.end(err)
		}
	}
	c.report()
	if c.writer.blocked.Load() && (c.closed || c.out.canWrite()) {
		c.poller.unblock(&c.writer.waiter)
	}
}

// end stops the traffic for good. What has arrived can still be read.
func (c *conn) end(cause error) {
	if c.ended != nil {
		return
	}
	c.ended = cause
	c.poller.unblock(&c.reader.waiter)
	c.poller.unblock(&c.writer.waiter)
	c.disconnectIfEnded()
	switch {
	case c.background != nil && c.background.Stop():
		c.background.Reset(0)
	case c.established && !c.closed && (c.in.largestPosted() > minOrder || c.out.holdsBuffer()):
		c.scheduleReview() // the program's Close may be far off
	}
}

// establish notes the end of the handshake, which the peer's Close may have overtaken.
func (c *conn) establish() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.established = true
	counters.established.Add(1)
	counters.connections.Add(1)
	c.disconnectIfEnded()
	c.report()
}

func (c *conn) disconnectIfEnded() {
	if c.established && c.ended != nil && !c.flushed {
		_ = c.connector.DisconnectAsync(&c.disconnect) // fails only if there is no connection left to end
	}
}
