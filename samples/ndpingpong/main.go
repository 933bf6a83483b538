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
		Messages:      2,
		Server:        server,
		Client:        client,
	})
}

func client(ctx context.Context, e *session.Session, run *transfer.Run) error {
	p, err := connect(ctx, e, run)
	if err != nil {
		return err
	}
	return run.Measure(ctx, func(round transfer.Round) error {
		p.setSize(round.Size)
		for i := range round.Iterations {
			run.Laps.Mark(i)
			if err := p.send(); err != nil {
				return err
			}
			if err := p.receive(ctx); err != nil {
				return err
			}
		}
		return nil
	})
}

func server(ctx context.Context, e *session.Session, run *transfer.Run) error {
	p, err := connect(ctx, e, run)
	if err != nil {
		return err
	}
	for round := range run.Rounds() {
		p.setSize(round.Size)
		for range round.Iterations {
			if err := p.receive(ctx); err != nil {
				return err
			}
			if err := p.send(); err != nil {
				return err
			}
		}
	}
	// The client leaves first, so that the last reply is sure to arrive.
	if _, err := e.Await(ctx, nd.RequestTypeReceive); errors.Is(err, session.ErrEnded) {
		return nil
	} else if err != nil {
		return err
	}
	return cli.Errorf(nd.DataError, "the client goes on after the last iteration; give both ends the same schedule")
}

// sendDepth leaves room for silent Sends whose success has yet to be noticed.
const sendDepth = 64

// A player sends from and receives into one buffer. That is safe because the
// ends take turns: a reply proves that the Send before it has been read. So the
// Sends need no results, either.
type player struct {
	*session.Session
	run      *transfer.Run
	memory   session.Memory
	inbound  []nd.SGE
	outbound []nd.SGE
	size     int
	flags    nd.OpFlags
	posted   int    // Receives that are outstanding
	messages uint64 // in both directions so far, with --verify
}

func connect(ctx context.Context, e *session.Session, run *transfer.Run) (*player, error) {
	memory, err := e.Register(run.LargestSize(), nd.MRAllowLocalWrite)
	if err != nil {
		return nil, err
	}
	p := &player{Session: e, run: run, memory: memory, inbound: memory.SGEs(0, len(memory.Bytes), run.SGEs)}
	return p, e.Connect(ctx, session.Terms{Receives: 2, Requests: sendDepth, PostReceives: func() error {
		p.posted = 0
		return p.postReceives()
	}})
}

func (p *player) setSize(size int) {
	p.size, p.outbound, p.flags = size, p.memory.SGEs(0, size, p.run.SGEs), p.Inline(size)|nd.OpSilentSuccess
}

func (p *player) send() error {
	if p.run.Verify {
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

func (p *player) receive(ctx context.Context) error {
	result, err := p.Await(ctx, nd.RequestTypeReceive)
	if err != nil {
		return err
	}
	p.posted--
	if result.BytesTransferred != p.size {
		return cli.Errorf(nd.DataError, "the peer sent %d bytes, not %d; give both ends the same schedule",
			result.BytesTransferred, p.size)
	}
	if p.run.Verify {
		p.messages++
		return pattern.Check(p.memory.Bytes[:p.size], p.messages)
	}
	return nil
}
