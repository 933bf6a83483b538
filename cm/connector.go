// Package cm connects queue pairs.
//
// The client calls [Connector.Connect], looks at the server's answer, and calls
// [Connector.CompleteConnect]. The server creates a connector for each client, fills it with
// [Listener.GetConnectionRequest], and calls [Connector.Accept]. Either side may call
// [Connector.Reject] as its last step instead. Post Receives before connecting, because the
// peer may send at once.
//
// A call that waits takes a context, and has an Async twin that completes an
// [nd.Overlapped] instead.
package cm

import (
	"context"
	"net"
	"net/netip"
	"time"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/core/connect"
	"github.com/netdirect-go/netdirect/internal/core/overlapped"
	"github.com/netdirect-go/netdirect/internal/core/queue"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/wv"
)

// Params are one side's settings for a connection.
type Params struct {
	// InboundReadLimit is how many of the peer's Reads this side serves at once.
	// OutboundReadLimit is how many Reads this side may have under way. Zero allows none. Each
	// limit is lowered to what the adapter and the peer allow, and cannot change later.
	InboundReadLimit, OutboundReadLimit int
	// PrivateData goes to the peer: up to the adapter's MaxCallerData bytes in
	// Connect, and MaxCalleeData in Accept. It is copied during the call.
	PrivateData []byte
	// Rate caps what this side sends, including responses to Reads. The zero value is no cap.
	// If the adapter cannot enforce a cap, the call fails with [nd.NotSupported].
	Rate nd.Rate

	// In the remaining fields, zero stands for the adapter's setting, which comes
	// from an option of the same name or from the environment.

	// TrafficClass, up to 255, goes into the IP header of what this side sends. It is
	// the whole byte, so 4 times the DSCP. On RoCE, an accepting side that has
	// none uses the connecting side's. On InfiniBand it is the QoS class for which
	// the subnet manager picks a path. Soft-iWARP and shm ignore it.
	TrafficClass int
	// ACKTimeout is how long this side waits for an acknowledgement before it repeats a
	// packet. It is rounded up to 4.096 µs times a power of two. RetryCount is how often the
	// packet is repeated before the request fails with [nd.IOTimeout]. Its default and maximum
	// is 7. Both apply only to InfiniBand and RoCE. An accepting side that sets neither uses
	// the connecting side's values, except for the timeout on InfiniBand.
	ACKTimeout time.Duration
	RetryCount int
	// ReceiveWait is how long, at least, a peer's Send may wait for this side to post a
	// Receive. The default is about a second. On InfiniBand and RoCE the peer retries after
	// each sixth of that time, so a shorter wait also makes a late Receive cost less. Above
	// 3.9 s, the peer retries every 0.64 ms without end.
	//
	// On a shared receive queue the wait has no limit. On a strict adapter or an iWARP device
	// there is no wait.
	ReceiveWait time.Duration
}

func (p Params) terms() wv.Terms {
	return wv.Terms{
		Inbound: p.InboundReadLimit, Outbound: p.OutboundReadLimit, PrivateData: p.PrivateData, Rate: p.Rate,
		Tuning: wv.Tuning{TrafficClass: p.TrafficClass, ACKTimeout: p.ACKTimeout, RetryCount: p.RetryCount, ReceiveWait: p.ReceiveWait},
	}
}

// A Connector is IND2Connector: one end of one connection. An adapter creates
// it. Its methods are safe for concurrent use.
type Connector connect.Connector

func (c *Connector) inner() *connect.Connector { return (*connect.Connector)(c) }

func (c *Connector) isMissing() bool { return c == nil || c.inner().Adapter() == nil }

// Bind chooses the local address and port for Connect, and is optional. Port 0,
// and the port of one of the adapter's own listeners, mean any free port.
func (c *Connector) Bind(local netip.AddrPort) error {
	if c.isMissing() {
		return fault.Missing("Bind", "connector")
	}
	return fault.In("Bind", c.inner().Bind(local))
}

// Connect asks the listener at remote for a connection, and returns when the
// peer has called Accept or Reject, however long that takes. After a failure the
// queue pair is unchanged, and the connector may try again.
//
// [nd.ConnectionRefused] means no listener on this provider, a full backlog, or a
// Reject, whose data GetPrivateData then returns.
func (c *Connector) Connect(ctx context.Context, pair *qp.QueuePair, remote netip.AddrPort, params Params) error {
	return c.await(ctx, "Connect", func(ov *nd.Overlapped) error { return c.ConnectAsync(pair, remote, params, ov) })
}

// ConnectAsync starts a Connect that completes ov.
func (c *Connector) ConnectAsync(pair *qp.QueuePair, remote netip.AddrPort, params Params, ov *nd.Overlapped) error {
	if c.isMissing() {
		return overlapped.Refuse("Connect", ov, fault.Missing("Connect", "connector"))
	}
	return c.inner().Connect((*queue.Pair)(pair), remote, params.terms(), ov)
}

// CompleteConnect accepts the peer's answer and establishes the connection. After a failure,
// neither the connector nor the queue pair can be used again.
func (c *Connector) CompleteConnect(ctx context.Context) error {
	return c.await(ctx, "CompleteConnect", c.CompleteConnectAsync)
}

// CompleteConnectAsync starts a CompleteConnect that completes ov.
func (c *Connector) CompleteConnectAsync(ov *nd.Overlapped) error {
	if c.isMissing() {
		return overlapped.Refuse("CompleteConnect", ov, fault.Missing("CompleteConnect", "connector"))
	}
	return c.inner().Complete(ov)
}

// ReadConnectionRequest reads an iWARP connection request from conn into the connector. It
// replaces [Listener.GetConnectionRequest] in a program that accepts TCP connections itself,
// for example to share its port with another protocol. An iWARP client speaks first, and
// begins with the 16 bytes "MPA ID Req Frame". The program may peek at them, but must not read
// them.
//
// The call takes ownership of conn. If it fails, it closes conn, and the connector can be used
// again. It works on any adapter of the provider iwarp, and is [nd.NotSupported] on others. A
// client of another protocol is [nd.ConnectionRefused].
func (c *Connector) ReadConnectionRequest(ctx context.Context, conn *net.TCPConn) error {
	const op = "ReadConnectionRequest"
	err := c.await(ctx, op, func(ov *nd.Overlapped) error {
		if c.isMissing() {
			return overlapped.Refuse(op, ov, fault.Missing(op, "connector"))
		}
		return c.inner().ReadRequest(conn, ov)
	})
	if err != nil && conn != nil {
		_ = conn.Close()
	}
	return err
}

// Accept answers the request that the connector holds, and returns when the connection is
// established.
//
// It fails with [nd.ConnectionAborted] if the peer gave up or rejected the answer. Neither the
// connector nor the queue pair can then be used again. Both stay usable after a wrong
// argument, or if a software provider lacks descriptors or memory. The peer then still waits
// for an Accept or a Reject.
func (c *Connector) Accept(ctx context.Context, pair *qp.QueuePair, params Params) error {
	return c.await(ctx, "Accept", func(ov *nd.Overlapped) error { return c.AcceptAsync(pair, params, ov) })
}

// AcceptAsync starts an Accept that completes ov.
func (c *Connector) AcceptAsync(pair *qp.QueuePair, params Params, ov *nd.Overlapped) error {
	if c.isMissing() {
		return overlapped.Refuse("Accept", ov, fault.Missing("Accept", "connector"))
	}
	return c.inner().Accept((*queue.Pair)(pair), params.terms(), ov)
}

// Reject refuses the peer, and sends it up to MaxCalleeData bytes of private data. Call it
// instead of Accept or CompleteConnect. In the second case it ends the queue pair, and iWARP
// drops the data.
func (c *Connector) Reject(privateData []byte) error {
	if c.isMissing() {
		return fault.Missing("Reject", "connector")
	}
	return fault.In("Reject", c.inner().Reject(privateData))
}

// GetReadLimits returns this side's inbound and outbound read limits. Before Accept, they are
// what the peer has offered. After Accept or Connect, they are what both sides agreed on.
func (c *Connector) GetReadLimits() (inbound, outbound int, err error) {
	if c.isMissing() {
		return 0, 0, fault.Missing("GetReadLimits", "connector")
	}
	inbound, outbound, err = c.inner().ReadLimits()
	return inbound, outbound, fault.In("GetReadLimits", err)
}

// GetPrivateData returns a copy of what the peer sent with its latest Connect,
// Accept or Reject. InfiniBand and RoCE pad it with zeros.
func (c *Connector) GetPrivateData() ([]byte, error) {
	if c.isMissing() {
		return nil, fault.Missing("GetPrivateData", "connector")
	}
	data, err := c.inner().PrivateData()
	return data, fault.In("GetPrivateData", err)
}

// GetLocalAddress returns this end's address, once the connector is bound or has a peer. If
// the connector is bound to port 0, a call before Connect picks a free port, which Connect
// then uses. Without such a call, the port is 0 until Connect has finished.
func (c *Connector) GetLocalAddress() (netip.AddrPort, error) {
	if c.isMissing() {
		return netip.AddrPort{}, fault.Missing("GetLocalAddress", "connector")
	}
	local, err := c.inner().LocalAddress()
	return local, fault.In("GetLocalAddress", err)
}

// GetPeerAddress returns the peer's address, once there is one.
func (c *Connector) GetPeerAddress() (netip.AddrPort, error) {
	if c.isMissing() {
		return netip.AddrPort{}, fault.Missing("GetPeerAddress", "connector")
	}
	_, peer, err := c.inner().Addresses()
	return peer, fault.In("GetPeerAddress", err)
}

// NotifyDisconnect waits until the connection has ended and every request has its result. It
// returns nil if the peer disconnected or went away. It returns [nd.ConnectionDisconnected] if
// this side called Disconnect, or flushed or closed the queue pair. Otherwise it returns the
// failure that ended the connection.
func (c *Connector) NotifyDisconnect(ctx context.Context) error {
	return c.await(ctx, "NotifyDisconnect", c.NotifyDisconnectAsync)
}

// NotifyDisconnectAsync starts a NotifyDisconnect that completes ov.
func (c *Connector) NotifyDisconnectAsync(ov *nd.Overlapped) error {
	if c.isMissing() {
		return overlapped.Refuse("NotifyDisconnect", ov, fault.Missing("NotifyDisconnect", "connector"))
	}
	return c.inner().NotifyDisconnect(ov)
}

// Disconnect ends the connection, and cancels the outstanding requests on both sides. It waits
// a bounded time for the peer's provider to confirm. The peer's program may call Disconnect
// too, but need not.
//
// Sends and Writes that had succeeded are still delivered. On iwarp, Disconnect fails with the
// reason if the peer refuses one of them, or resets the connection.
func (c *Connector) Disconnect(ctx context.Context) error {
	return c.await(ctx, "Disconnect", c.DisconnectAsync)
}

// DisconnectAsync starts a Disconnect that completes ov.
func (c *Connector) DisconnectAsync(ov *nd.Overlapped) error {
	if c.isMissing() {
		return overlapped.Refuse("Disconnect", ov, fault.Missing("Disconnect", "connector"))
	}
	return c.inner().Disconnect(ov)
}

// CancelOverlappedRequests cancels every pending call, blocking or Async, and returns once
// they have completed. Each gets [nd.Canceled], unless it had just succeeded.
func (c *Connector) CancelOverlappedRequests() error {
	if c.isMissing() {
		return fault.Missing("CancelOverlappedRequests", "connector")
	}
	c.inner().Cancel(overlapped.ErrCanceled)
	return nil
}

// GetOverlappedResult returns the outcome of ov's call. While that is under
// way, it waits if told to, and otherwise returns [nd.Pending].
func (c *Connector) GetOverlappedResult(ov *nd.Overlapped, wait bool) error {
	return overlapped.Result(ov, wait)
}

// Close cancels the pending calls, and ends the connection or refuses the
// request that the connector holds.
func (c *Connector) Close() error {
	if c.isMissing() {
		return nil
	}
	return c.inner().Close()
}

func (c *Connector) await(ctx context.Context, op string, call func(*nd.Overlapped) error) error {
	return overlapped.Await(ctx, op, call, c.inner().Withdraw)
}
