//go:build linux

package ibv

import (
	"bytes"
	"syscall"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/verbs"
)

// Reasons in an InfiniBand reject.
const (
	rejectTimeout    = 4
	rejectNoListener = 8
	rejectByProgram  = 28
)

// termsIn returns the terms that a request or its answer brought.
func (d *device) termsIn(event verbs.CMEvent) wv.Terms {
	return wv.Terms{Inbound: event.Inbound, Outbound: event.Outbound, PrivateData: d.dataIn(event)}
}

// dataIn drops the padding that InfiniBand adds beyond what a peer like us can send.
func (d *device) dataIn(event verbs.CMEvent) []byte {
	data := event.PrivateData
	if limit := d.info.MaxCalleeData; len(data) > limit {
		data = data[:max(limit, len(bytes.TrimRight(data, "\x00")))]
	}
	return data
}

// explainRefusal returns why a Connect ended with an event other than its next step.
func explainRefusal(event verbs.CMEvent) error {
	errno := syscall.Errno(-event.Status)
	switch {
	case event.Type == verbs.CMAddressError || event.Type == verbs.CMRouteError:
		return explainResolution(errno)
	case event.Type == verbs.CMUnreachable || errno == syscall.ETIMEDOUT:
		return fault.New(nd.IOTimeout, "the peer did not answer; it may have no RDMA device of this kind, or be slow to Accept")
	case event.Status == rejectNoListener || errno == syscall.ECONNREFUSED && event.Type == verbs.CMConnectError:
		return fault.New(nd.ConnectionRefused, "nothing listens there; check that the server is running, and uses the same transport")
	case event.Status == rejectByProgram || errno == syscall.ECONNRESET || errno == syscall.ECONNREFUSED:
		return fault.New(nd.ConnectionRefused, "the peer rejected the request, or its backlog is full")
	case event.Type == verbs.CMRejected:
		return fault.New(nd.ConnectionRefused, "the peer's connection manager refused the request, for InfiniBand's reason %d", event.Status)
	case errno == syscall.EINVAL || errno == syscall.EPROTO:
		return fault.Wrap(errno, nd.ConnectionRefused, "the handshake failed; the peer may not speak this device's protocol, or have sent data before this side did")
	case errno == syscall.EADDRNOTAVAIL:
		return fault.Wrap(errno, nd.AddressAlreadyExists, "a connection between the same two ports exists, or has just ended")
	case event.Status < 0:
		return fault.System(errno, "cannot connect")
	}
	return fault.New(nd.ConnectionAborted, "the handshake broke off with event %d", int32(event.Type))
}

func explainResolution(err error) error {
	if status := fault.SystemStatus(err); status == nd.NetworkUnreachable || status == nd.NoMemory {
		return fault.Wrap(err, status, "cannot find a route from the adapter's interface")
	}
	return fault.Wrap(err, nd.HostUnreachable, "the host cannot be reached through the adapter's interface")
}

// explainAbort returns why a connection that had its answer was not established.
func explainAbort(event verbs.CMEvent) error {
	switch {
	case event.Type == verbs.CMUnreachable:
		return fault.New(nd.IOTimeout, "the peer did not complete the connection")
	case event.Type == verbs.CMRejected && event.Status == rejectByProgram:
		return fault.New(nd.ConnectionAborted, "the peer rejected the connection or gave up")
	case event.Type == verbs.CMRejected && event.Status == rejectTimeout:
		return fault.New(nd.ConnectionAborted, "the peer has given up")
	}
	return fault.New(nd.ConnectionAborted, "the handshake broke off with event %d, status %d", int32(event.Type), event.Status)
}
