package wv

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"net/netip"
	"time"

	"github.com/netdirect-go/netdirect/nd"
)

// A Provider is one way to move work requests.
type Provider interface {
	// Name returns "ibv", "iwarp", "shm" or "ndspi".
	Name() string
	// Addresses lists the local addresses that the provider claims.
	Addresses() ([]netip.Addr, error)
	// List describes the provider's adapters, usable or not, without opening any.
	List() ([]nd.AdapterEntry, error)
	// Claim returns nil if local is the provider's to serve, even if Open is
	// bound to fail, and otherwise why it is not.
	Claim(local netip.Addr) error
	// Open opens the device that serves local, which is an address of this host.
	Open(local netip.Addr, options Options, owner DeviceOwner) (Device, error)
}

// Options tune a device. A provider ignores those that do not apply to it.
type Options struct {
	// Strict makes a Send that finds no Receive fatal at once.
	Strict bool
	// CRC says whether to ask the peer for checksums.
	CRC bool
	// InOrderDMA, unless nil, takes the place of a device's answer to whether
	// the last byte of a Write lands last.
	InOrderDMA *bool
	// KeepAlive is how long a link may stay silent before it counts as dead.
	// Zero means for ever.
	KeepAlive time.Duration
	// Tuning holds the defaults of connections, and applies to listeners.
	Tuning Tuning
	// RelaxedOrdering lets a device place data in any order.
	RelaxedOrdering bool
	// IsTuned says that the program has changed how the link behaves from the default.
	IsTuned bool
	// Logger may be nil; use Log. Nothing is logged on the data path.
	Logger *slog.Logger
}

// Log returns the logger, or one that discards.
func (o Options) Log() *slog.Logger { return cmp.Or(o.Logger, silent) }

var silent = slog.New(slog.DiscardHandler)

// A DeviceOwner hears of a device's events.
type DeviceOwner interface {
	// Removed reports that the device is gone. The owner then stops every
	// queue pair, without waiting. No lock may be held.
	Removed(cause error)
}

// A Device is an open port of an adapter, with one protection domain.
type Device interface {
	Inspector
	// Info returns the identity and limits, which never change.
	Info() nd.AdapterInfo
	// Addresses lists the local addresses of the device.
	Addresses() ([]netip.Addr, error)

	// CreateCompletionQueue makes a queue for depth results that are not silent.
	CreateCompletionQueue(depth int, affinity nd.Affinity, owner CompletionQueueOwner) (CompletionQueue, error)
	CreateSharedReceiveQueue(config SharedReceiveQueueConfig) (SharedReceiveQueue, error)
	// CreateQueuePair makes a queue pair that accepts Receives at once.
	CreateQueuePair(config QueuePairConfig) (QueuePair, error)

	// Register makes buffer, which is not empty, usable in requests and windows.
	// Flags has MRAllowLocalWrite wherever another flag implies it.
	Register(buffer []byte, flags nd.MRFlags) (Region, error)
	CreateWindow() (Window, error)

	// CreateListener takes a port that is not 0 on one of the device's
	// addresses, or fails with nd.SharingViolation. On a device with loopback
	// addresses, 0.0.0.0 stands for those of 127.0.0.0/8 that have no listener of their own.
	CreateListener(local netip.AddrPort) (Listener, error)
	// CreateConnector does the same for an outgoing connection. With port 0
	// the provider picks one.
	CreateConnector(local netip.AddrPort) (Connector, error)
	// ReadRequest reads a request from a connection that the program has accepted,
	// or fails with nd.NotSupported. It takes over conn only if it succeeds.
	ReadRequest(ctx context.Context, conn *net.TCPConn) (Acceptor, error)

	// Close returns, in bounded time, once nothing of the device is left. After a
	// removal it may come early and more than once, beside calls on listeners and connections.
	Close() error
}

// A Region is registered memory.
type Region interface {
	LocalKey() Key
	RemoteKey() Key
	// Close returns once the provider will touch the memory no more, through a
	// closed window either. Requests that still name it fail with
	// nd.AccessViolation. After a failure it may be called again. No lock is held.
	Close() error
}

// A Window grants one queue pair's peer a part of a region, from an OpBind
// until an OpInvalidate. It is prepared again only after that has succeeded;
// after any failure it is closed.
type Window interface {
	// Prepare sets what the next OpBind grants, and returns the key that the
	// peer will use. Rights holds only nd.OpAllowRead and nd.OpAllowWrite. The
	// queue pair's lock is held.
	Prepare(region Region, buffer []byte, rights nd.OpFlags) (Key, error)
	// Close takes the grant back, in any state, before the region or the queue
	// pair is closed. It does not wait, so the queue pair's lock may be held.
	Close() error
	// AwaitAccesses follows Close, and returns once no access that began through
	// the window is still under way. No lock is held.
	AwaitAccesses()
}

// A LateKeyWindow is a Window whose key exists only once its OpBind has been
// posted, as in ND2. What its Prepare returns is ignored, and its OpBind is never
// held back, so that the program has the key when Bind returns. If PostSend cannot start
// it, that fails it with nd.NoMoreEntries, and the owner takes it back.
type LateKeyWindow interface {
	Window
	// Key returns the key of the latest OpBind, or 0 if that was not posted.
	Key() Key
}
