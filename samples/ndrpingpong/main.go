// Ndrpingpong measures the latency of Write. The ends exchange memory windows,
// and then take turns: each Writes a message, and watches its own memory for the
// last byte of the answer. Latency is the full round trip.
//
//	go run ./samples/ndrpingpong                    # both ends, on this machine
//	go run ./samples/ndrpingpong -s 192.0.2.7       # the server
//	go run ./samples/ndrpingpong -c 192.0.2.7       # its client
package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/netdirect-go/netdirect/samples/internal/cli"
	"github.com/netdirect-go/netdirect/samples/internal/session"
	"github.com/netdirect-go/netdirect/samples/internal/transfer"
)

var force bool

func main() {
	transfer.Main(transfer.Program{
		Name:          "ndrpingpong",
		Summary:       "Measures the latency of Write, as a full round trip.",
		Port:          54327,
		MaxIterations: 100_000,
		Messages:      1,
		Flags: func(flags *cli.Flags) {
			flags.Bool(&force, "--force", "run even if the adapter does not promise in-order DMA")
		},
		Server: server,
		Client: client,
	})
}

func client(ctx context.Context, e *session.Session, run *transfer.Run) error {
	p, err := newPlayer(e, run)
	if err != nil {
		return err
	}
	if err := p.connect(ctx, p.mailbox(inbound)); err != nil {
		return err
	}
	if err := p.sendGrant(); err != nil {
		return err
	}
	if err := p.receiveGrant(ctx); err != nil {
		return err
	}
	ctx, stop := p.watchdog.watch(ctx, run.LargestSize())
	defer stop()
	err = run.Measure(ctx, func(round transfer.Round) error {
		ping, pong := p.begin(round)
		for i := range round.Iterations {
			run.Laps.Mark(i)
			if err := p.write(ctx, ping); err != nil {
				return err
			}
			if err := p.await(ctx, pong); err != nil {
				return err
			}
		}
		return nil
	})
	if errors.Is(err, session.ErrEnded) {
		return fmt.Errorf("%w; if the server reports no failure, give both ends the same schedule", err)
	} else if err != nil {
		return err
	}
	return e.SayGoodbye(ctx)
}

func server(ctx context.Context, e *session.Session, run *transfer.Run) error {
	p, err := newPlayer(e, run)
	if err != nil {
		return err
	}
	if err := p.connect(ctx, p.mailbox(inbound), nil); err != nil { // the second is for the client's goodbye
		return err
	}
	if err := p.receiveGrant(ctx); err != nil {
		return err
	}
	if err := p.sendGrant(); err != nil {
		return err
	}
	watched, stop := p.watchdog.watch(ctx, run.LargestSize())
	defer stop()
	roundsLeft := run.RoundCount()
	for round := range run.Rounds() {
		ping, pong := p.begin(round)
		roundsLeft--
		for i := range round.Iterations {
			if err := p.await(watched, ping); err != nil {
				return err
			}
			if roundsLeft == 0 && i == round.Iterations-1 {
				return p.writeLast(ctx, pong)
			}
			if err := p.write(watched, pong); err != nil {
				return err
			}
		}
	}
	return nil
}
