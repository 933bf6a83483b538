package transfer

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/netdirect-go/netdirect/samples/internal/session"
)

// A Program describes a sample.
type Program struct {
	Name, Summary string
	Port          uint16    // the default
	MaxIterations int       // for each size, by default
	Operation     Operation // the default
	Latency       LatencyKind

	// AcceptDataSize is the length of the private data that Microsoft's server accepts with.
	AcceptDataSize int
	// FollowsRounds is set if the responder reads [Link.Rounds].
	FollowsRounds bool

	// These register memory for a link that is not connected yet.
	NewInitiator func(*Link) (Initiator, error)
	NewResponder func(*Link) (Responder, error)
}

// A LatencyKind says what a program's latency is the time of. Its value goes into JSON.
type LatencyKind string

// The kinds.
const (
	OneWay     LatencyKind = "one_way"     // half a round trip of a ping-pong
	RoundTrip  LatencyKind = "round_trip"  // a full one
	PerMessage LatencyKind = "per_message" // the interval between the messages of a stream
)

func (p *Program) isPingPong() bool { return p.Latency != PerMessage }

// offers reports whether the program can measure an operation. The stream of Writes has alternatives.
func (p *Program) offers(o Operation) bool {
	return o == p.Operation || o.Fetches() && p.Operation == Write && !p.isPingPong()
}

// timesRequests reports whether single iterations have a latency. With --verify, a
// stream's Reads wait behind its Writes.
func (p *Program) timesRequests(s *Settings) bool {
	return p.isPingPong() || s.Operation.Fetches() && !s.Verify
}

// messages returns how many messages the figures count for each iteration.
func (p *Program) messages() int {
	if p.Latency == OneWay {
		return 2
	}
	return 1
}

// An Initiator is the timed end of a connection. Microsoft's clients are initiators.
type Initiator interface {
	Terms() session.Terms
	// Start makes the exchange that follows connecting.
	Start(context.Context) error
	// Perform runs the iterations that the meter allows, at least one, and returns their
	// number once the last byte has arrived.
	Perform(context.Context, Round, *Meter) (int, error)
	// Finish tells a foreign server that the run is over.
	Finish(context.Context) error
}

// A Responder is the other end.
type Responder interface {
	Terms() session.Terms
	// Serve returns once the connection has ended, or a foreign client has finished.
	Serve(context.Context) error
}

// A Link is one end of one connection.
type Link struct {
	*session.Session
	Settings

	// Foreign is set if the peer is not one of these samples. The client learns that from its
	// first connection, so it must be ready for a foreign server there.
	Foreign bool
	// PeerData is the private data in the Terms of the peer.
	PeerData []byte
	// Schedule holds the rounds that a foreign client is taken to run.
	Schedule []Round
	// Rounds brings each round that a client announces, before the round starts.
	Rounds chan Announcement

	run *run
}

// An Announcement is a round and its context, which ends with [ErrRoundOver] before the next.
type Announcement struct {
	Round
	Context context.Context
}

// ErrRoundOver means that the initiator has had all its answers, and goes on to the next round.
var ErrRoundOver = errors.New("the round is over")

// WarnIfUnchecked is for the end that leaves the checking of --verify to its peer.
func (l *Link) WarnIfUnchecked() {
	if l.Verify && l.Foreign {
		fmt.Fprintf(os.Stderr, "%s: nothing is checked unless the peer checks, and it is another program that does not say\n", l.run.program.Name)
	}
}
