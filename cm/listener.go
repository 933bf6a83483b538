package cm

import (
	"context"
	"net/netip"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/core/connect"
	"github.com/netdirect-go/netdirect/internal/core/overlapped"
	"github.com/netdirect-go/netdirect/nd"
)

// A Listener is IND2Listener: it takes connection requests on a port. An adapter
// creates it. Its methods are safe for concurrent use.
type Listener connect.Listener

func (l *Listener) inner() *connect.Listener { return (*connect.Listener)(l) }

func (l *Listener) isMissing() bool { return l == nil || l.inner().Adapter() == nil }

// Bind takes a port on one of the adapter's addresses, and port 0 means a free one
// from 49152 up. A port in use is [nd.SharingViolation]; iWARP shares TCP's ports.
//
// An unspecified address means every address of that family that the adapter has or gets
// later. On loopback, that is all of 127.0.0.0/8. An address that cannot be used yet is
// skipped with a warning in the log, and is served once it can be. If the adapter has no
// address at all, Bind fails with [nd.InvalidAddress].
func (l *Listener) Bind(local netip.AddrPort) error {
	if l.isMissing() {
		return fault.Missing("Bind", "listener")
	}
	return fault.In("Bind", l.inner().Bind(local))
}

// Listen starts to take connection requests. Up to backlog of them wait for
// GetConnectionRequest, and further ones are refused. A backlog of 0 means the maximum, 16384.
// With that, the software providers refuse nobody, and further clients wait as in TCP.
func (l *Listener) Listen(backlog int) error {
	if l.isMissing() {
		return fault.Missing("Listen", "listener")
	}
	return fault.In("Listen", l.inner().Listen(backlog))
}

// GetLocalAddress returns the address given to Bind, with the port that it took.
func (l *Listener) GetLocalAddress() (netip.AddrPort, error) {
	if l.isMissing() {
		return netip.AddrPort{}, fault.Missing("GetLocalAddress", "listener")
	}
	local, err := l.inner().Address()
	return local, fault.In("GetLocalAddress", err)
}

// GetConnectionRequest waits for the next request and puts it in connector, an
// unused one of the same adapter. Several calls may wait; the oldest is served first.
func (l *Listener) GetConnectionRequest(ctx context.Context, connector *Connector) error {
	return overlapped.Await(ctx, "GetConnectionRequest",
		func(ov *nd.Overlapped) error { return l.GetConnectionRequestAsync(connector, ov) }, l.inner().Withdraw)
}

// GetConnectionRequestAsync starts a GetConnectionRequest that completes ov.
func (l *Listener) GetConnectionRequestAsync(connector *Connector, ov *nd.Overlapped) error {
	if l.isMissing() {
		return overlapped.Refuse("GetConnectionRequest", ov, fault.Missing("GetConnectionRequest", "listener"))
	}
	return l.inner().GetRequest(connector.inner(), ov)
}

// CancelOverlappedRequests completes every pending GetConnectionRequest with
// [nd.Canceled] before it returns. The listener and the connectors stay usable.
func (l *Listener) CancelOverlappedRequests() error {
	if l.isMissing() {
		return fault.Missing("CancelOverlappedRequests", "listener")
	}
	l.inner().Cancel()
	return nil
}

// GetOverlappedResult returns the outcome of ov's call. While that is under
// way, it waits if told to, and otherwise returns [nd.Pending].
func (l *Listener) GetOverlappedResult(ov *nd.Overlapped, wait bool) error {
	return overlapped.Result(ov, wait)
}

// Close frees the port, cancels the pending calls, and refuses the requests that
// no connector holds. Connections made through the listener live on.
func (l *Listener) Close() error {
	if l.isMissing() {
		return nil
	}
	return l.inner().Close()
}
