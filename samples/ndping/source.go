package main

import (
	"context"
	"encoding/binary"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/samples/internal/cli"
	"github.com/netdirect-go/netdirect/samples/internal/pattern"
	"github.com/netdirect-go/netdirect/samples/internal/session"
	"github.com/netdirect-go/netdirect/samples/internal/transfer"
)

// A source sends the stream.
type source struct {
	*transfer.Link
	memory   session.Memory
	reply    []nd.SGE // where the server's messages land
	depth    int      // Sends that may be outstanding
	slots    int
	pipeline session.Pipeline
	meter    *transfer.Meter
	credits  int
	grant    int    // credits that one message of the server is worth
	filled   uint64 // messages so far, with --verify
	awaited  int    // results that the end of a round still lacks
}

func newSource(link *transfer.Link) (_ transfer.Initiator, err error) {
	s := &source{Link: link, depth: link.Depth(link.Pipeline, 1), slots: 1}
	if s.Verify {
		s.depth = min(s.depth, verifySlots(s.LargestSize))
		s.slots = s.depth
	}
	if s.memory, err = s.Register(s.slots*s.LargestSize+1, nd.MRAllowLocalWrite); err != nil {
		return nil, err
	}
	s.reply = s.memory.SGEs(len(s.memory.Bytes)-1, 1, 1)
	return s, nil
}

func (s *source) Terms() session.Terms {
	return session.Terms{Receives: maxReplies, Requests: s.depth + 1, PostReceives: s.postReceives}
}

func (s *source) Start(context.Context) error {
	if len(s.PeerData) >= creditsSize {
		s.credits = int(binary.LittleEndian.Uint32(s.PeerData))
	}
	if s.grant = s.credits / 2; s.grant == 0 {
		return cli.Errorf(nd.DataError, "the server grants too few credits; does it run ndping?")
	}
	s.WarnIfUnchecked()
	return nil
}

// Finish has nothing to say: the server takes a disconnect between rounds as the end.
func (s *source) Finish(context.Context) error { return nil }

func (s *source) postReceives() error {
	for range maxReplies {
		if err := s.QP.Receive(nil, s.reply); err != nil {
			return err
		}
	}
	return nil
}

func (s *source) Perform(ctx context.Context, round transfer.Round, meter *transfer.Meter) (sent int, err error) {
	slots, inline := s.memory.Slots(s.slots, round.Size, s.SGEs), s.Inline(round.Size)
	s.pipeline, s.meter = session.NewPipeline(s.depth, round.Size), meter
	for ; sent < meter.Limit; sent++ {
		for s.credits == 0 || !s.pipeline.HasRoom() {
			if err := s.reap(ctx); err != nil {
				return sent, err
			}
		}
		sges := slots[0]
		if s.Verify {
			s.filled++
			sges = slots[sent%len(slots)]
			pattern.Fill(sges[0].Buffer[:round.Size], s.filled)
		}
		s.credits--
		if err := s.QP.Send(nil, sges, inline|s.pipeline.Next()); err != nil {
			return sent, err
		}
	}
	return sent, s.endRound(ctx)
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
	s.meter.Progress(s.pipeline.Done())
	return err
}
