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

	"github.com/netdirect-go/netdirect/samples/internal/session"
	"github.com/netdirect-go/netdirect/samples/internal/transfer"
)

func main() {
	transfer.Main(transfer.Program{
		Name:          "ndrpingpong",
		Summary:       "Measures the latency of Write, as a full round trip.",
		Port:          54327,
		MaxIterations: 100_000,
		Operation:     transfer.Write,
		Latency:       transfer.RoundTrip,
		FollowsRounds: true,
		NewInitiator:  func(link *transfer.Link) (transfer.Initiator, error) { return newPlayer(link) },
		NewResponder:  func(link *transfer.Link) (transfer.Responder, error) { return newPlayer(link) },
	})
}

// Start is the client's side of the exchange of windows.
func (p *player) Start(ctx context.Context) error {
	if err := p.sendGrant(); err != nil {
		return err
	}
	return p.receiveGrant(ctx)
}

// Perform is the client's side of a round.
func (p *player) Perform(ctx context.Context, round transfer.Round, meter *transfer.Meter) (i int, err error) {
	if p.Foreign {
		var stop func()
		ctx, stop = p.watchdog.watch(ctx, p.LargestSize)
		defer stop()
	}
	ping, pong := p.begin(round)
	for ; i < meter.Limit && err == nil; i++ {
		if err = p.write(ctx, ping); err == nil {
			meter.Lap(i)
			err = p.await(ctx, pong)
		}
	}
	meter.LastLap()
	if p.Foreign && errors.Is(err, session.ErrEnded) {
		err = fmt.Errorf("%w; if the server reports no failure, give both ends the same schedule", err)
	}
	return i, err
}

func (p *player) Finish(ctx context.Context) error { return p.SayGoodbye(ctx) }

// Serve is the server's side. It must know each round's size, to watch the right byte.
func (p *player) Serve(ctx context.Context) error {
	if err := p.receiveGrant(ctx); err != nil {
		return err
	}
	if err := p.sendGrant(); err != nil {
		return err
	}
	if p.Foreign {
		return p.followSchedule(ctx)
	}
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case round := <-p.Rounds:
			if err := p.answer(ctx, round); !errors.Is(err, transfer.ErrRoundOver) {
				return err
			}
		}
	}
}

// answer answers every ping, until the round is over or something fails.
func (p *player) answer(ctx context.Context, round transfer.Announcement) error {
	ping, pong := p.begin(round.Round)
	for {
		if err := p.await(round.Context, ping); err != nil {
			return err
		}
		if err := p.write(ctx, pong); err != nil {
			return err
		}
	}
}

// followSchedule serves a client that announces nothing, by counting its pings.
func (p *player) followSchedule(ctx context.Context) error {
	watched, stop := p.watchdog.watch(ctx, p.LargestSize)
	defer stop()
	for r, round := range p.Schedule {
		ping, pong := p.begin(round)
		for i := range round.Iterations {
			if err := p.await(watched, ping); err != nil {
				return err
			}
			if r == len(p.Schedule)-1 && i == round.Iterations-1 {
				return p.writeLast(ctx, pong)
			}
			if err := p.write(watched, pong); err != nil {
				return err
			}
		}
	}
	return nil
}
