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
	*session.Session
	memory   session.Memory
	slots    [][]nd.SGE
	nextSlot int // for the next Receive to be posted
}

func server(ctx context.Context, e *session.Session, run *transfer.Run) error {
	depth, slots, slotSize := e.Depth(maxCredits+1, 0), 1, max(run.LargestSize(), transfer.MaxDefaultSize)
	if run.Verify {
		depth = min(depth, verifySlots(run))
		slots, slotSize = depth, run.LargestSize()
	}
	// Microsoft's client may end a round without a credit, so one Receive is
	// spare. An odd number of credits would lose one with each grant.
	credits := (depth - 1) &^ 1

	memory, err := e.Register(slots*slotSize+1, nd.MRAllowLocalWrite)
	if err != nil {
		return err
	}
	s := &sink{Session: e, memory: memory, slots: memory.Slots(slots, slotSize, run.SGEs)}
	err = e.Connect(ctx, session.Terms{
		Receives:     depth,
		Requests:     maxReplies,
		Params:       cm.Params{PrivateData: run.AppendExtension(binary.LittleEndian.AppendUint32(nil, uint32(credits)))},
		PostReceives: func() error { return s.postReceives(depth) },
	})
	if err != nil {
		return err
	}
	return s.drain(ctx, credits/2, run.Verify)
}

// drain receives until the client leaves, which it may do between rounds.
func (s *sink) drain(ctx context.Context, grant int, verify bool) error {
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
