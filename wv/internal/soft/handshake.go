package soft

import (
	"context"
	"time"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
)

// completionTime is how long an Accept waits for the peer's CompleteConnect.
const completionTime = 30 * time.Second

// A Handshake is the last step of connecting, as a link reports it. The queue
// pair's lock guards it, except for Await.
type Handshake struct {
	over        chan struct{}
	established bool
	failure     error
}

// NewHandshake returns one that is not over.
func NewHandshake() Handshake { return Handshake{over: make(chan struct{})} }

// Established reports whether the connection is, or was, established.
func (h *Handshake) Established() bool { return h.established }

// Establish ends the handshake well.
func (h *Handshake) Establish() {
	if !h.established && h.failure == nil {
		h.established = true
		close(h.over)
	}
}

// Abort is for the link's End: it fails a handshake that is not over.
func (h *Handshake) Abort(ending *Ending) {
	if h.established {
		return
	}
	switch nd.StatusOf(ending.cause) {
	case nd.Success, nd.ConnectionDisconnected:
		h.failure = fault.New(nd.ConnectionAborted, "it gave up, or rejected the answer, before the connection was established")
	case nd.IOTimeout:
		h.failure = ending.cause
	default:
		h.failure = fault.As(nd.ConnectionAborted, "the connection was never established", ending.cause)
	}
	if ending.cause != nil {
		ending.cause = h.failure
	}
	close(h.over)
}

// Await waits for the outcome.
func (h *Handshake) Await(ctx context.Context) error {
	timeout := time.NewTimer(completionTime)
	defer timeout.Stop()
	select {
	case <-h.over:
		return h.failure
	case <-ctx.Done():
		return fault.Interrupted(ctx)
	case <-timeout.C:
		return fault.New(nd.IOTimeout, "it did not call CompleteConnect within %v", completionTime)
	}
}
