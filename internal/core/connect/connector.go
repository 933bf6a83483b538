// Package connect is the inside of connectors and listeners: ND2's rules for
// making and ending a connection, for every provider.
//
// A listener's lock and a queue pair's both come before a connector's.
package connect

import (
	"context"
	"net/netip"
	"slices"
	"sync"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/core/device"
	"github.com/netdirect-go/netdirect/internal/core/overlapped"
	"github.com/netdirect-go/netdirect/internal/core/queue"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

type state uint8

const (
	unused       state = iota
	connecting         // Connect is under way
	answered           // the peer has accepted; CompleteConnect or Reject is next
	listening          // a GetConnectionRequest will fill it
	requested          // it holds a request; Accept or Reject is next
	establishing       // CompleteConnect or Accept is under way
	established        // also after the connection has ended
	spent              // rejected, or failed for good
)

func (s state) String() string {
	return [...]string{
		unused:       "has no peer",
		connecting:   "is connecting",
		answered:     "awaits CompleteConnect",
		listening:    "awaits a connection request",
		requested:    "holds a connection request",
		establishing: "is establishing its connection",
		established:  "has had its connection",
		spent:        "was spent by a rejection or a failure",
	}[s]
}

// A Connector is the inside of a connector.
type Connector struct {
	// starting is held while a call starts and through Close, so that Close cannot
	// overtake the start of a call. It comes before any other lock.
	starting sync.Mutex
	// lingering keeps two Disconnects from calling the provider at once.
	lingering chan struct{}

	// mu guards the fields from state to waiters.
	mu      sync.Mutex
	state   state
	closed  bool
	bound   netip.AddrPort // what Bind chose
	active  wv.Connector
	passive wv.Acceptor
	pair    *queue.Pair
	awaited awaitedRequest // while listening

	peer      *peer                     // nil until there is one
	peerData  []byte                    // the peer's private data; nil until its request or answer
	stopCause error                     // why this side ended the pair, if it did
	endCause  error                     // why the pair ended, once it has drained
	ended     chan struct{}             // closed once endCause is set and logged
	waiters   overlapped.List[struct{}] // the pending NotifyDisconnects

	tasks   overlapped.Tasks
	adapter *device.Adapter
	closer  device.Closer
}

// A peer is the addresses of a connection, and its read limits in the local view.
type peer struct {
	local, remote     netip.AddrPort
	inbound, outbound int
}

// NewConnector makes a connector of adapter.
func NewConnector(adapter *device.Adapter) (*Connector, error) {
	return device.Create(adapter, device.Connector, func() (*Connector, error) {
		return &Connector{adapter: adapter, lingering: make(chan struct{}, 1)}, nil
	})
}

// Adapter returns the adapter that made c.
func (c *Connector) Adapter() *device.Adapter { return c.adapter }

// expect returns nil if the connector is usable and in one of the states, and
// otherwise an error, with the given status if the state is what is wrong.
func (c *Connector) expect(status nd.Status, states ...state) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.expectLocked(status, states...)
}

func (c *Connector) expectLocked(status nd.Status, states ...state) error {
	switch {
	case c.closed:
		return fault.Closed("connector")
	case c.adapter.Removal() != nil:
		return c.adapter.Removal()
	case !slices.Contains(states, c.state):
		return fault.New(status, "the connector %v", c.state)
	}
	return nil
}

// start begins an overlapped call.
func (c *Connector) start(op string, ov *nd.Overlapped, begin func() error) error {
	return overlapped.Start(op, ov, func() error {
		c.starting.Lock()
		defer c.starting.Unlock()
		return begin()
	})
}

// claim makes pair the connector's, in place of any that an earlier Connect tried.
func (c *Connector) claim(pair *queue.Pair) (wv.QueuePair, error) {
	c.update(func() { c.stopCause, c.endCause, c.ended = nil, nil, make(chan struct{}) })
	return pair.Claim((*watcher)(c))
}

// goTask runs work as a task, and finishes ov with its outcome. Before that, the log gets the
// records of work, and the NotifyDisconnects that work has satisfied complete.
func (c *Connector) goTask(op string, ov *nd.Overlapped, work func(context.Context) error) {
	c.tasks.Go(op, ov, func(ctx context.Context) error {
		err := work(ctx)
		c.flushLogAndAnnounceEnd()
		return err
	})
}

// attempt runs one step of the handshake inside a task. Stopping the queue pair interrupts the
// task. A stop from before the task began cannot do that, so attempt checks for one.
func (c *Connector) attempt(ctx context.Context, step func(context.Context) error) (err error) {
	c.update(func() { err = c.stopCause })
	if err != nil {
		return err
	}
	return overlapped.Blame(ctx, step(ctx))
}

// update runs change under the lock.
func (c *Connector) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
}

// recordPeer records the peer's terms, lowered to the given limits. The lock is held.
func (c *Connector) recordPeer(connection wv.Connection, terms wv.Terms, inbound, outbound int) {
	local, remote := connection.Addresses()
	c.peer = &peer{local, remote, min(terms.Inbound, inbound), min(terms.Outbound, outbound)}
	c.recordData(terms.PrivateData)
}

// recordData keeps a copy of the peer's private data. The lock is held.
func (c *Connector) recordData(privateData []byte) { c.peerData = append([]byte{}, privateData...) }

// connection returns the provider's half, or nil. The lock is held.
func (c *Connector) connection() wv.Connection {
	if c.passive != nil {
		return c.passive
	}
	if c.active != nil {
		return c.active
	}
	return nil
}

func (c *Connector) knownPeer() (peer, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.closed:
		return peer{}, fault.Closed("connector")
	case c.peer == nil:
		return peer{}, fault.New(nd.ConnectionInvalid, "the connector %v", c.state)
	}
	return *c.peer, nil
}

// ReadLimits returns the limits offered or agreed.
func (c *Connector) ReadLimits() (inbound, outbound int, err error) {
	p, err := c.knownPeer()
	return p.inbound, p.outbound, err
}

// Addresses returns both ends.
func (c *Connector) Addresses() (local, remote netip.AddrPort, err error) {
	p, err := c.knownPeer()
	return p.local, p.remote, err
}

// PrivateData returns a copy of the peer's latest private data.
func (c *Connector) PrivateData() ([]byte, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.closed:
		return nil, fault.Closed("connector")
	case c.peerData == nil:
		return nil, fault.New(nd.ConnectionInvalid, "the connector %v", c.state)
	}
	return slices.Clone(c.peerData), nil
}

// Withdraw completes one pending NotifyDisconnect with err.
func (c *Connector) Withdraw(ov *nd.Overlapped, err error) {
	c.update(func() {
		c.announceEnd()
		c.waiters.Withdraw(ov, err)
	})
}

// Cancel completes every pending call with reason.
func (c *Connector) Cancel(reason error) {
	c.cancelWaiters(reason)
	c.tasks.Cancel(reason)
}

// Failed implements device.Child.
func (c *Connector) Failed(cause error) {
	c.cancelWaiters(cause)
	c.tasks.Interrupt(cause)
}

// Close ends whatever the connector is doing or holds.
func (c *Connector) Close() error {
	return c.closer.Do(c.adapter, c, func() error {
		c.starting.Lock()
		defer c.starting.Unlock()
		var awaited awaitedRequest
		c.update(func() { c.closed, awaited = true, c.awaited })
		if awaited.listener != nil {
			awaited.listener.withdrawClosing(c, awaited.ov)
		}
		c.Cancel(fault.Closing("connector"))
		return c.endConnection(fault.New(nd.ConnectionDisconnected, "the connector was closed"))
	})
}

// endConnection ends the pair, if there is one, and closes the provider's half.
func (c *Connector) endConnection(cause error) error {
	c.mu.Lock()
	pair, connection := c.pair, c.connection()
	c.active, c.passive = nil, nil
	c.mu.Unlock()
	if pair != nil {
		pair.End(cause)
		c.awaitEnd(pair)
	}
	if connection == nil {
		return nil
	}
	return connection.Close()
}
