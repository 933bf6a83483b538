package main

import (
	"context"
	"encoding/binary"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/samples/internal/cli"
	"github.com/netdirect-go/netdirect/samples/internal/greeting"
	"github.com/netdirect-go/netdirect/samples/internal/pattern"
	"github.com/netdirect-go/netdirect/samples/internal/session"
	"github.com/netdirect-go/netdirect/samples/internal/transfer"
)

// A source sends the stream.
type source struct {
	*session.Session
	run      *transfer.Run
	memory   session.Memory
	reply    []nd.SGE // where the server's messages land
	depth    int      // Sends that may be outstanding
	slots    int
	pipeline session.Pipeline
	credits  int
	grant    int    // credits that one message of the server is worth
	filled   uint64 // messages so far, with --verify
	awaited  int    // results that the end of a round still lacks
}

func client(ctx context.Context, e *session.Session, run *transfer.Run) (err error) {
	s := &source{Session: e, run: run, depth: e.Depth(run.Pipeline, 1), slots: 1}
	if run.Verify {
		s.depth = min(s.depth, verifySlots(run))
		s.slots = s.depth
	}
	if s.memory, err = e.Register(s.slots*run.LargestSize()+1, nd.MRAllowLocalWrite); err != nil {
		return err
	}
	s.reply = s.memory.SGEs(len(s.memory.Bytes)-1, 1, 1)
	if err := e.Connect(ctx, session.Terms{Receives: maxReplies, Requests: s.depth + 1, PostReceives: s.postReceives}); err != nil {
		return err
	}
	data := e.Endpoint.PeerData()
	if len(data) >= 4 {
		s.credits = int(binary.LittleEndian.Uint32(data))
	}
	if s.grant = s.credits / 2; s.grant == 0 {
		return cli.Errorf(nd.DataError, "the server grants too few credits; does it run ndping?")
	}
	theirs, err := run.ParseExtension(data[4:], greeting.Server)
	if err != nil {
		return err
	}
	if err := run.RequireChecking(theirs); err != nil {
		return err
	}
	return run.Measure(ctx, func(round transfer.Round) error { return s.stream(ctx, round) })
}

func (s *source) postReceives() error {
	for range maxReplies {
		if err := s.QP.Receive(nil, s.reply); err != nil {
			return err
		}
	}
	return nil
}

func (s *source) stream(ctx context.Context, round transfer.Round) error {
	slots, inline := s.memory.Slots(s.slots, round.Size, s.run.SGEs), s.Inline(round.Size)
	s.pipeline = session.NewPipeline(s.depth, round.Size)
	for i := range round.Iterations {
		for s.credits == 0 || !s.pipeline.HasRoom() {
			if err := s.reap(ctx); err != nil {
				return err
			}
		}
		sges := slots[0]
		if s.run.Verify {
			s.filled++
			sges = slots[i%len(slots)]
			pattern.Fill(sges[0].Buffer[:round.Size], s.filled)
		}
		s.credits--
		if err := s.QP.Send(nil, sges, inline|s.pipeline.Next()); err != nil {
			return err
		}
	}
	return s.endRound(ctx)
}

// endRound returns once the server has everything, and no Send is outstanding.
func (s *source) endRound(ctx context.Context) error {
	for s.credits == 0 {
		if err := s.reap(ctx); err != nil {
			return err
		}
	}
	s.credits--
	if err := s.QP.Send(s, nil, 0); err != nil {
		return err
	}
	for s.awaited = 2; s.awaited > 0; { // that Send and its answer
		if err := s.reap(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *source) reap(ctx context.Context) error {
	results, err := s.Wait(ctx)
	for i := range results {
		switch result := &results[i]; {
		case result.RequestType == nd.RequestTypeReceive:
			if result.BytesTransferred == 0 {
				s.awaited--
			} else {
				s.credits += s.grant
			}
			if err := s.QP.Receive(nil, s.reply); err != nil {
				return err
			}
		case result.RequestContext != nil: // only the Send that ends a round has one
			s.awaited--
		default:
			s.pipeline.Retire()
		}
	}
	return err
}
