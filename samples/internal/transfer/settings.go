package transfer

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/samples/internal/cli"
)

const (
	maxPairs = 256
	// maxBuffers bounds the bytes of one message on every connection, so that a
	// client cannot make a server run out of memory by mistake.
	maxBuffers = 2 << 30

	// WordSize is the size of an atomic's operand.
	WordSize = 8
)

// An Operation is the request that a run measures.
type Operation uint8

// The operations.
const (
	Send Operation = iota
	Write
	Read
	FetchAndAdd
)

func (o Operation) String() string { return [...]string{"Send", "Write", "Read", "FetchAndAdd"}[o] }

// Fetches reports whether the request's result is the peer's answer, and so ends a round trip.
func (o Operation) Fetches() bool { return o == Read || o == FetchAndAdd }

// Settings are what both ends must agree on. The client sends its own to the server.
type Settings struct {
	Operation     Operation
	SGEs          int     // the most that a message is split into
	Pipeline      int     // the most requests of a stream that are outstanding
	LargestSize   int     // of a message
	Pairs         int     // connections in each direction
	Bidirectional bool    // the server has initiators too
	Verify        bool    // fill and check every message
	Force         bool    // run without in-order DMA
	Alloc         bool    // take memory from mr.Alloc instead of the Go heap
	Blocking      bool    // sleep in Notify instead of polling
	Rate          nd.Rate // caps what each queue pair sends
}

// connections returns how many connections carry data.
func (s *Settings) connections() int {
	if s.Bidirectional {
		return 2 * s.Pairs
	}
	return s.Pairs
}

// check serves for the command line, and for what a client has sent.
func (s *Settings) check(program *Program) error {
	switch {
	case !program.offers(s.Operation) || s.SGEs < 1 || s.Pipeline < 1 || s.LargestSize < 1 || s.LargestSize > cli.MaxSize:
		return fmt.Errorf("the settings are out of range: operation %d, -n %d, -q %d, --size %d", uint8(s.Operation), s.SGEs, s.Pipeline, s.LargestSize)
	case s.Pairs < 1 || s.Pairs > maxPairs:
		return fmt.Errorf("--pairs is %d, and must be from 1 to %d", s.Pairs, maxPairs)
	case int64(s.connections())*int64(s.LargestSize) > maxBuffers:
		return fmt.Errorf("%d queue pairs with %d bytes each exceed the limit of %d GiB; lower --pairs or --size", s.connections(), s.LargestSize, maxBuffers>>30)
	}
	return nil
}

// atServer returns a client's settings as they apply to a server that was started with own.
// How an end waits, its cap and its trust in its adapter may differ from the peer's.
func (s Settings) atServer(own Settings, program *Program) Settings {
	if sendsData := program.isPingPong() || s.Operation.Fetches() || s.Bidirectional; !sendsData {
		s.Rate = nd.RatePort // A server that cannot cap its rate need not.
	}
	s.Rate, s.Blocking, s.Force = cmp.Or(own.Rate, s.Rate), own.Blocking || s.Blocking, own.Force || s.Force
	return s
}

// describe returns the settings in words.
func (s *Settings) describe(program *Program) string {
	words := []string{fmt.Sprintf("%vs in turns", s.Operation)}
	if !program.isPingPong() {
		words = []string{fmt.Sprintf("a stream of %vs", s.Operation), fmt.Sprintf("up to %d outstanding", s.Pipeline)}
	}
	add := func(condition bool, phrase string) {
		if condition {
			words = append(words, phrase)
		}
	}
	add(!s.Bidirectional, count(s.Pairs, "queue pair"))
	add(s.Bidirectional, "both directions at once, "+count(s.Pairs, "queue pair")+" each")
	add(s.SGEs > 1, fmt.Sprintf("up to %d SGEs a message", s.SGEs))
	add(!s.Blocking, "polling")
	add(s.Blocking, "sleeping in Notify")
	add(!s.Alloc, "buffers on the Go heap")
	add(s.Alloc, "buffers from mr.Alloc")
	add(s.Rate != nd.RatePort, "capped at "+s.Rate.String())
	add(s.Verify, "every byte checked")
	return strings.Join(words, ", ")
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
