package main

import (
	"context"
	"encoding/binary"
	"errors"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/samples/internal/pattern"
	"github.com/netdirect-go/netdirect/samples/internal/session"
	"github.com/netdirect-go/netdirect/samples/internal/transfer"
)

// maxCredits outlasts a round trip at tens of millions of messages a second.
const maxCredits = 1024

// A sink receives the stream. Receives complete in order, so they take the slots in turn.
type sink struct {
	*transfer.Link
	depth    int // Receives that are posted
	memory   session.Memory
	slots    [][]nd.SGE
	nextSlot int // for the next Receive to be posted
}

func newSink(link *transfer.Link) (_ transfer.Responder, err error) {
	s := &sink{Link: link, depth: link.Depth(maxCredits+1, 0)}
	slots, slotSize := 1, s.LargestSize
	if s.Verify {
		s.depth = min(s.depth, verifySlots(slotSize))
		slots = s.depth
	} else if s.Foreign {
		slotSize = max(slotSize, transfer.MaxDefaultSize)
	}
	if s.memory, err = s.Register(slots*slotSize+1, nd.MRAllowLocalWrite); err != nil {
		return nil, err
	}
	s.slots = s.memory.Slots(slots, slotSize, s.SGEs)
	return s, nil
}

// credits leaves one Receive spare, since Microsoft's client may end a round without
// a credit. An odd number of credits would lose one with each grant.
func (s *sink) credits() int { return (s.depth - 1) &^ 1 }

func (s *sink) Terms() session.Terms {
	return session.Terms{
		Receives:     s.depth,
		Requests:     maxReplies,
		Params:       cm.Params{PrivateData: binary.LittleEndian.AppendUint32(nil, uint32(s.credits()))},
		PostReceives: func() error { return s.postReceives(s.depth) },
	}
}

// Serve receives until the client leaves, which it may do between rounds.
func (s *sink) Serve(ctx context.Context) error {
	grant, verify := s.credits()/2, s.Verify
	grantMessage := s.memory.SGEs(len(s.memory.Bytes)-1, 1, 1)
	var owed int       // credits for Receives that are posted again
	var checked uint64 // messages, with --verify
	betweenRounds := false
	for {
		results, err := s.Wait(ctx)
		if betweenRounds && errors.Is(err, session.ErrEnded) {
			return nil
		} else if err != nil {
			return err
		}

		received := 0
		for i := range results {
			result := &results[i]
			if result.RequestType != nd.RequestTypeReceive {
				continue
			}
			received++
			betweenRounds = result.BytesTransferred == 0
			if verify && !betweenRounds {
				checked++
				slot := *result.RequestContext.(*[]nd.SGE) // adjacent, so the first reaches over all
				if err := pattern.Check(slot[0].Buffer[:result.BytesTransferred], checked); err != nil {
					return err
				}
			}
		}

		if err := s.postReceives(received); err != nil {
			return err
		}
		for owed += received; owed >= grant; owed -= grant {
			if err := s.QP.Send(nil, grantMessage, s.Inline(1)); err != nil {
				return err
			}
		}
		if betweenRounds && received > 0 {
			if err := s.QP.Send(nil, nil, 0); err != nil {
				return err
			}
		}
	}
}

func (s *sink) postReceives(n int) error {
	for range n {
		slot := &s.slots[s.nextSlot]
		if err := s.QP.Receive(slot, *slot); err != nil {
			return err
		}
		if s.nextSlot++; s.nextSlot == len(s.slots) {
			s.nextSlot = 0
		}
	}
	return nil
}
