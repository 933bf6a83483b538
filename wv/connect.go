package wv

import (
	"context"
	"net/netip"
	"time"

	"github.com/netdirect-go/netdirect/nd"
)

// Terms are what one side brings to a connection. The limits are always in the
// local view: in a peer's terms, Inbound is how many Reads that peer would send.
type Terms struct {
	Inbound, Outbound int // read limits
	PrivateData       []byte
	// Rate caps what this side sends. The peer is not told. It is a known code,
	// and nd.RatePort unless the device's CanCapRate allows another.
	Rate nd.Rate
	// Tuning has the device's defaults filled in, and is within its limits.
	Tuning Tuning
}

// Tuning is how one side of a connection uses the network, as in the fields of
// cm.Params. Zero leaves a choice to the provider, which ignores what its transport lacks.
type Tuning struct {
	TrafficClass int
	ACKTimeout   time.Duration
	RetryCount   int
	ReceiveWait  time.Duration
}

// A Listener holds a port.
type Listener interface {
	// Listen starts to pass requests to deliver, which takes ownership, does
	// not block, and may Reject and Close the request on the spot. Until then
	// peers are refused.
	Listen(deliver func(Acceptor)) error
	// Pause says whether to leave further clients waiting, if the transport can,
	// in place of delivering their requests. It does not block, and a lock may be held.
	Pause(paused bool)
	// Close frees the port. Requests already delivered live on.
	Close() error
}

// A Connection is one end of a connection, from its first step to its last.
// Methods with a context return promptly once it ends. The owner makes one call
// at a time, and holds no lock. Only Close can follow a call that failed.
//
// Once Connect or Accept has succeeded, the connection ends with its queue
// pair: the provider tells the peer when the queue pair stops or fails, and
// fails the queue pair when the peer leaves, with no help from the program. A
// queue pair may stop, or be closed, during any call.
type Connection interface {
	// Addresses returns both ends, once there is a peer.
	Addresses() (local, peer netip.AddrPort)
	// Reject refuses the peer's terms, in place of Accept or Complete. It passes
	// on the private data if the transport can, and does not wait for the peer.
	Reject(privateData []byte) error
	// Linger waits, for a bounded time after the queue pair has stopped, until
	// the peer has seen the connection end.
	Linger(ctx context.Context) error
	// Close does not wait for the peer. A queue pair that was connected has
	// stopped by then; a peer that still waits for an answer is refused.
	Close() error
}

// A Connector is the active end of a connection.
type Connector interface {
	Connection
	// Connect offers terms to the listener at remote and returns its answer.
	// Each read limit becomes the lower of the two. A failure leaves the queue
	// pair as it was, and after a Reject comes with the peer's private data.
	Connect(ctx context.Context, qp QueuePair, remote netip.AddrPort, terms Terms) (Terms, error)
	// Complete establishes the connection, so that either side may send first.
	Complete(ctx context.Context) error
}

// An Acceptor is the passive end of a connection.
type Acceptor interface {
	Connection
	// Offer returns the peer's terms.
	Offer() Terms
	// Prepare takes what the connection needs, so that the peer's Connect cannot
	// succeed in vain. The terms are within the offer. It does not wait, and after
	// a failure the queue pair is as it was, and any call may follow.
	Prepare(qp QueuePair, terms Terms) error
	// Accept follows Prepare with the same arguments. It answers, and waits until the
	// connection is established, even if it has ended again by then. If the
	// peer gives up or rejects, the status is nd.ConnectionAborted, and any
	// private data that it sent comes along. After a failure the owner stops
	// the queue pair.
	Accept(ctx context.Context, qp QueuePair, terms Terms) (rejectData []byte, err error)
}
