// Ndpingpong measures latency: the client Sends a message, and the server Sends
// one of the same size back. Latency is half the round trip.
//
//	go run ./samples/ndpingpong                    # both ends, on this machine
//	go run ./samples/ndpingpong -s 192.0.2.7       # the server
//	go run ./samples/ndpingpong -c 192.0.2.7       # its client
package main

import (
	"context"
	"errors"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/samples/internal/cli"
	"github.com/netdirect-go/netdirect/samples/internal/pattern"
	"github.com/netdirect-go/netdirect/samples/internal/session"
	"github.com/netdirect-go/netdirect/samples/internal/transfer"
)

func main() {
	transfer.Main(transfer.Program{
		Name:          "ndpingpong",
		Summary:       "Measures the latency of Send and Receive, as half a round trip.",
		Port:          54325,
		MaxIterations: 100_000,
		Operation:     transfer.Send,
		Latency:       transfer.OneWay,
		NewInitiator:  func(link *transfer.Link) (transfer.Initiator, error) { return newPlayer(link) },
		NewResponder:  func(link *transfer.Link) (transfer.Responder, error) { return newPlayer(link) },
	})
}

// The protocol has neither an opening nor a close.
func (p *player) Start(context.Context) error  { return nil }
func (p *player) Finish(context.Context) error { return nil }

// Perform is the client's side of a round.
func (p *player) Perform(ctx context.Context, round transfer.Round, meter *transfer.Meter) (i int, err error) {
	p.setSize(round.Size)
	for ; i < meter.Limit; i++ {
		if err := p.send(); err != nil {
			return i, err
		}
		meter.Lap(i)
		size, err := p.receive(ctx)
		if err != nil {
			return i, err
		}
		if size != round.Size {
			return i, cli.Errorf(nd.DataError, "the peer answered with %d bytes, not %d; give both ends the same schedule", size, round.Size)
		}
	}
	meter.LastLap()
	return i, nil
}

// Serve answers each message with one of its size. The client leaves first, so that
// the last answer is sure to arrive.
func (p *player) Serve(ctx context.Context) error {
	due := 0
	for _, round := range p.Schedule {
		due += round.Iterations
	}
	for answered := 0; ; answered++ {
		size, err := p.receive(ctx)
		if p.Foreign && answered >= due && errors.Is(err, session.ErrEnded) {
			return nil
		} else if err != nil {
			return err
		}
		if size != p.size {
			p.setSize(size)
		}
		if err := p.send(); err != nil {
			return err
		}
	}
}

// sendDepth leaves room for silent Sends whose success has yet to be noticed.
const sendDepth = 64

// A player sends from and receives into one buffer. That is safe because the
// ends take turns: a reply proves that the Send before it has been read. So the
// Sends need no results, either.
type player struct {
	*transfer.Link
	memory   session.Memory
	inbound  []nd.SGE
	outbound []nd.SGE
	size     int
	flags    nd.OpFlags
	posted   int    // Receives that are outstanding
	messages uint64 // in both directions so far, with --verify
}

func newPlayer(link *transfer.Link) (*player, error) {
	memory, err := link.Register(link.LargestSize, nd.MRAllowLocalWrite)
	if err != nil {
		return nil, err
	}
	return &player{Link: link, memory: memory, inbound: memory.SGEs(0, len(memory.Bytes), link.SGEs)}, nil
}

func (p *player) Terms() session.Terms {
	return session.Terms{Receives: 2, Requests: sendDepth, PostReceives: p.postReceives}
}

func (p *player) setSize(size int) {
	p.size, p.outbound, p.flags = size, p.memory.SGEs(0, size, p.SGEs), p.Inline(size)|nd.OpSilentSuccess
}

func (p *player) send() error {
	if p.Verify {
		p.messages++
		pattern.Fill(p.memory.Bytes[:p.size], p.messages)
	}
	if err := p.QP.Send(nil, p.outbound, p.flags); err != nil {
		return err
	}
	return p.postReceives()
}

// postReceives keeps one Receive ahead of need, so that replacing a used one
// can wait until the next message is on its way.
func (p *player) postReceives() error {
	for ; p.posted < 2; p.posted++ {
		if err := p.QP.Receive(nil, p.inbound); err != nil {
			return err
		}
	}
	return nil
}

// receive returns the size of the next message.
func (p *player) receive(ctx context.Context) (int, error) {
	result, err := p.Await(ctx, nd.RequestTypeReceive)
	if err != nil {
		return 0, err
	}
	p.posted--
	if p.Verify {
		p.messages++
		err = pattern.Check(p.memory.Bytes[:result.BytesTransferred], p.messages)
	}
	return result.BytesTransferred, err
}
