package ndnet

import (
	"net"
	"sync"
	"time"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/internal/core/queue"
	"github.com/netdirect-go/netdirect/internal/label"
	"github.com/netdirect-go/netdirect/internal/listen"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
)

// A conn is a byte stream carried by Sends.
//
// Where a Send must find a Receive, two limits pace the writer. Credits, one for each posted
// Receive, come back as soon as the peer's process has taken a message. The window, in bytes,
// comes back when the peer's program has read them. Between two ends that receive on demand,
// the ring or the socket paces the writer instead.
//
// The order of locks: a handle's; a dispatcher's or a schedule's visiting; a conn's
// mu; a listener's readmitting; the queue pair's; and then the mu of the group, a schedule or the pool.
type conn struct {
	adapter       *listen.Adapter
	group         *connGroup
	queue         *sharedQueue
	pair          *qp.QueuePair
	stream        queue.Stream
	connector     *cm.Connector
	local, remote net.Addr

	mu             sync.Mutex
	reader, writer direction
	in             inbound
	out            outbound
	reuse          reuse
	isPaced        bool
	established    bool
	closed         bool  // by the program
	ended          error // why no more messages come or go
	flushed        bool  // the provider ended it, so it needs no Disconnect
	disconnect     nd.Overlapped
	background     *time.Timer // releases a connection that has outlived its Close

	// Until so many messages have arrived, the peer may be prompted for more.
	promptUntil     uint64
	reviewScheduled bool
	messagesAtProbe uint64
}

// newConn returns a connection with its Receives posted. It takes over connector,
// unless it fails.
func newConn(a *listen.Adapter, connector *cm.Connector, s settings, r reuse) (*conn, error) {
	c := &conn{adapter: a, group: groupOf(a, s.maxPoolBytes), isPaced: true, reuse: r}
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
	c.out.inlineSize = min(headerSize+c.adapter.Info.InlineRequestThreshold, c.adapter.Info.MaxInlineDataSize)
	c.pair, err = c.adapter.CreateQueuePair(qp.Config{
		ReceiveCQ:              c.queue.cq,
		InitiatorCQ:            c.queue.cq,
		Context:                c,
		ReceiveQueueDepth:      receiveDepth,
		InitiatorQueueDepth:    sendDepth,
		MaxReceiveRequestSge:   1,
		MaxInitiatorRequestSge: 1,
		InlineDataSize:         c.out.inlineSize,
	})
	if err == nil {
		label.Set(c.pair, label.Label{Owner: "ndnet", Note: c.describeWaits})
		err = c.startReceiving()
	}
	if err == nil {
		c.connector = connector
	}
	return err
}

// meet takes the peer's terms, before the connection is established.
//
// On an iWARP card the dialer must send first. So a listener that is paced starts
// without credits, and the dialer owes it all of them.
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
	c.out.peer, c.isPaced = peer, peer.mode == inAdvance || !c.group.receivesOnDemand
	grant := header{order: peer.order, window: peer.window}
	if dialing || !c.isPaced {
		grant.receives = peer.receives
	}
	if dialing && c.isPaced {
		c.in.owed = header{receives: receiveDepth, order: c.in.order}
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
	supplied, _ := result.RequestContext.(*buffer)
	// The failure of anything but a Receive is left to those, which report it after the last message.
	switch isReceive := result.RequestType == nd.RequestTypeReceive; {
	case c.ended != nil:
		c.group.pool.put(supplied)
	case isReceive && result.Status != nd.Success:
		c.group.pool.put(supplied)
		c.flushed = true
		c.end(lost(c.pair.Err()))
	case isReceive:
		if err := c.receive(supplied, result.BytesTransferred); err != nil {
			c.end(err)
		}
	case result.Status != nd.Success:
	case result.RequestType == nd.RequestTypeWrite:
		c.out.probes = 0
	default:
		c.retireSends()
	}
	c.report()
	c.endIfDeparted()
	if c.writer.IsWaiting() && (result.RequestType == nd.RequestTypeSend || c.out.canWrite() && c.isPaced) {
		c.writer.Wake()
	}
	hasAll := supplied != nil && c.in.messages == c.in.supplied.Load()
	c.mu.Unlock()
	if hasAll {
		c.stream.Resume()
	}
}

// end stops the traffic for good. What has arrived can still be read. After the peer's Close, that
// is the cause that the program sees.
func (c *conn) end(cause error) {
	if c.ended != nil {
		return
	}
	if c.ended = cause; c.in.isPeerClosed {
		c.ended = errPeerClosed
	}
	c.reader.Wake()
	c.writer.Wake()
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
	if c.group.probes.delay > 0 {
		c.group.probes.add(c)
	}
}

func (c *conn) disconnectIfEnded() {
	if c.established && c.ended != nil && !c.flushed && !c.closed { // A closed one is released at once.
		_ = c.connector.DisconnectAsync(&c.disconnect) // fails only if there is no connection left to end
	}
}
