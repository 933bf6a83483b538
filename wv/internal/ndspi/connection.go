//go:build windows && !386

package ndspi

import (
	"context"
	"net/netip"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/ndabi"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/hardware"
)

const (
	// reasonLimit bounds the wait for a handshake or a NotifyDisconnect to tell why the vendor has flushed.
	reasonLimit = time.Second
	// disconnectGrace is how long a Disconnect may take before Flush, which can make the end abrupt.
	disconnectGrace = 100 * time.Millisecond
	lingerLimit     = 2 * time.Second
)

type connectionState uint8

const (
	unconnected connectionState = iota // also after a failure, a Reject, or the start of Disconnect
	requested                          // the peer awaits Accept
	answered                           // the peer has accepted, and awaits CompleteConnect
	established
)

// A connection is a vendor's connector, at either end.
type connection struct {
	device *device
	object *object

	// These are set once there is a peer.
	local, peer netip.AddrPort
	peerTerms   wv.Terms

	// mu is held through each step of the handshake, and guards the rest.
	mu         sync.Mutex
	state      connectionState
	pair       *queuePair
	notify     *overlappedCall // NotifyDisconnect
	disconnect *overlappedCall
	watcher    sync.WaitGroup
	peerLeft   atomic.Bool // the queue pair has the outcome of notify
}

func (d *device) newConnection() (*connection, error) {
	if err := d.retain(); err != nil {
		return nil, err
	}
	created, status := d.adapter.create(ndabi.AdapterCreateConnector, &ndabi.IIDConnector, d.file())
	if err := d.check(status, "create a connector"); err != nil {
		d.release()
		return nil, err
	}
	return &connection{device: d, object: created}, nil
}

func (c *connection) Addresses() (local, peer netip.AddrPort) { return c.local, c.peer }

// readPeer takes the addresses and the peer's terms, which the vendor has only until the next step.
func (c *connection) readPeer() error {
	var pins runtime.Pinner
	defer pins.Unpin()
	var inbound, outbound uint32
	status := c.object.call(ndabi.ConnectorGetReadLimits, pin(&pins, &inbound), pin(&pins, &outbound))
	c.peerTerms = wv.Terms{Inbound: int(inbound), Outbound: int(outbound)}
	if !status.Failed() {
		c.peerTerms.PrivateData, status = c.privateData()
	}
	if !status.Failed() {
		c.local, status = c.object.endpoint(ndabi.ConnectorGetLocalAddress)
	}
	if !status.Failed() {
		c.peer, status = c.object.endpoint(ndabi.ConnectorGetPeerAddress)
	}
	if status == nd.ConnectionInvalid {
		status = nd.ConnectionAborted
	}
	return c.device.check(status, "tell the peer's terms")
}

func (c *connection) privateData() ([]byte, nd.Status) {
	info := &c.device.info
	data, status := c.object.fill(ndabi.ConnectorGetPrivateData, uint32(max(1, info.MaxCallerData, info.MaxCalleeData)))
	if status.Failed() {
		return nil, status
	}
	return data, status
}

func (c *connection) Reject(privateData []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.state == unconnected { // The end of the queue pair has rejected it.
		return nil
	}
	return c.device.check(c.reject(privateData), "reject the connection")
}

func (c *connection) reject(privateData []byte) nd.Status {
	var pins runtime.Pinner
	defer pins.Unpin()
	c.state = unconnected
	return c.object.call(ndabi.ConnectorReject, pinSlice(&pins, privateData), uintptr(len(privateData)))
}

// attach makes c end with the queue pair, unless that has begun to end. The lock is held.
func (c *connection) attach(q *queuePair) bool {
	c.pair = q
	q.Lock.Lock()
	defer q.Lock.Unlock()
	if !q.HasEnded() {
		q.connection = c
	}
	return !q.HasEnded()
}

// establish takes the outcome of Accept or CompleteConnect. The lock is held.
func (c *connection) establish(ctx context.Context, status nd.Status) error {
	if status == nd.Success {
		notify := c.device.port.start(c.object, ndabi.ConnectorNotifyDisconnect, nil)
		c.state, c.notify = established, notify
		c.watcher.Go(func() { c.watch(notify) })
		return nil
	}
	c.state = unconnected
	if status == nd.Canceled && ctx.Err() != nil {
		return fault.Interrupted(ctx)
	}
	switch status {
	case nd.ConnectionRefused, nd.ConnectionInvalid, nd.ConnectionDisconnected, nd.Canceled: // Vendors differ.
		status = nd.ConnectionAborted
	}
	err := c.device.check(status, "establish the connection")
	c.endPair(hardware.Certain, err)
	return err
}

// watch ends the queue pair when the peer leaves, since not every vendor does.
func (c *connection) watch(notify *overlappedCall) {
	defer c.peerLeft.Store(true)
	switch <-notify.done(); notify.status {
	case nd.Success:
		c.endPair(hardware.Certain, errDisconnected)
	case nd.Canceled, nd.ConnectionDisconnected: // This side has ended it, or the vendor has on its own.
		c.endPair(c.pair.ExplainFlush())
	default:
		c.endPair(hardware.Certain, c.device.errEnded(notify.status, "the connection has failed"))
	}
}

func (c *connection) endPair(confidence hardware.Confidence, cause error) {
	c.pair.Lock.Lock()
	defer c.pair.Lock.Unlock()
	c.pair.End(confidence, cause)
}

// end tells the peer that the queue pair is ending.
func (c *connection) end() {
	// A handshake that outlasts its queue pair is canceled.
	canceled := make(chan struct{})
	patience := time.AfterFunc(reasonLimit, func() {
		_ = c.object.call(ndabi.CancelOverlappedRequests)
		close(canceled)
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	if !patience.Stop() {
		<-canceled
	}
	switch c.state {
	case answered:
		_ = c.reject(nil) // It fails if the peer has left.
	case established:
		c.pair.Await(reasonLimit, func() bool { return c.peerLeft.Load() || c.pair.Confidence() >= hardware.Certain })
		c.state, c.disconnect = unconnected, c.device.port.start(c.object, ndabi.ConnectorDisconnect, nil)
		select {
		case <-c.disconnect.done():
		case <-time.After(disconnectGrace):
		}
	}
}

// Linger ignores the outcome of Disconnect, since the connection is over in any case.
func (c *connection) Linger(ctx context.Context) error {
	c.mu.Lock()
	disconnect := c.disconnect
	c.mu.Unlock()
	if disconnect == nil {
		return nil
	}
	select {
	case <-disconnect.done():
	case <-time.After(lingerLimit):
	case <-ctx.Done():
		return fault.Interrupted(ctx)
	}
	return nil
}

func (c *connection) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.state == requested || c.state == answered {
		_ = c.reject(nil) // It fails if the peer has left.
	}
	c.notify.cancel()
	c.disconnect.cancel()
	c.watcher.Wait()
	c.object.release()
	c.device.release()
	return nil
}
