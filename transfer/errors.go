package transfer

import (
	"errors"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
)

// Errors are [*nd.Error]s. With errors.Is they match their status, the error of a
// context that has ended, and these.
var (
	// ErrNoSegment means that the peer exposes nothing under a name.
	ErrNoSegment = errors.New("no such segment")
	// ErrStale means that what a call was meant for is gone: the segment was closed, or
	// the peer has restarted or left. Open the segment again.
	ErrStale = errors.New("stale")
)

var (
	errSegmentClosed = fault.Wrap(ErrStale, nd.InvalidHandle, "the peer has closed the segment; open it again")
	errRestarted     = fault.Wrap(ErrStale, nd.InvalidHandle, "the peer has restarted; open the segment again")
	errPeerLeft      = fault.Wrap(ErrStale, nd.ConnectionDisconnected, "the peer has closed the connection")
	errSessionLost   = fault.Wrap(ErrStale, nd.ConnectionAborted, "the peer has restarted or given up on this side, and may lack the last messages")

	errSilent    = fault.New(nd.IOTimeout, "the rail is silent, or the peer is stopped")
	errAbandoned = fault.New(nd.Canceled, "the peer had not answered when a call's context ended, so the rail reconnects; perhaps the peer is stopped")
	errFenced    = fault.New(nd.ConnectionDisconnected, "the peer has given up the connection")
)

func errProtocol(format string, args ...any) error {
	return fault.About("the peer broke the protocol", fault.New(nd.DataError, format, args...))
}
