package soft

import (
	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// Small Sends that follow one another are taken, placed and completed in runs.

// NextInline returns the first waiting request if no other message comes before it.
// The link may take it and those linked after it, as far as each IsInlineSend.
func (q *QueuePair) NextInline() *wv.Request {
	if q.hasMessage || q.responseCount > 0 {
		return nil
	}
	return q.waiting.Head
}

// IsInlineSend reports whether r is a Send that needs neither a check nor a wait.
// If it is not empty, its data is that of its only SGE.
func IsInlineSend(r *wv.Request) bool {
	return r.Op == wv.OpSend && r.Flags&(nd.OpInline|nd.OpReadFence) == nd.OpInline
}

// EmittedRun is Emitted for the requests from NextInline through last.
func (q *QueuePair) EmittedRun(last *wv.Request, count, bytes int) {
	q.unsent.Push(q.waiting.Head, last)
	q.waiting.Head, last.Next = last.Next, nil
	q.traffic.sent.add(count, bytes)
}

// SentRun is Sent for count requests.
func (q *QueuePair) SentRun(count int) {
	q.unsent.Head = q.owner.CompleteSends(q.unsent.Head, count)
}

// HasReceives reports whether PlaceRun may place anything.
func (q *QueuePair) HasReceives() bool {
	r := q.receives.Head
	return r != nil && len(r.SGEs) == 1 && q.receive == nil && !q.starved
}

// A Span is where whole Sends of one size lie back to back in a link's memory.
type Span struct {
	Offset      uint32
	Size, Count uint16
}

// PlaceRun is PlaceSend for unsolicited Sends that are all here. It returns how
// many spans it has placed whole, how many Sends of the next, and how many in
// all. ReceivedRun must complete those before anything else happens.
func (q *QueuePair) PlaceRun(memory []byte, spans []Span) (whole, rest, placed int) {
	var g *grant
	var token nd.LocalToken
	for whole < len(spans) {
		r, span := q.receives.Head, spans[whole]
		if r == nil || len(r.SGEs) != 1 {
			break
		}
		if g == nil || r.SGEs[0].MemoryRegionToken != token {
			if g, token = q.nextGrant(), r.SGEs[0].MemoryRegionToken; g == nil {
				break
			}
		}
		size := int(span.Size)
		next, count := fill(r, g.buffer, token, memory[int(span.Offset)+rest*size:], size, int(span.Count)-rest)
		if count == 0 {
			break
		}
		q.receives.Head, placed = next, placed+count
		if q.traffic.received.add(count, count*size); rest+count == int(span.Count) {
			whole, rest = whole+1, 0
		} else {
			rest += count
		}
	}
	return whole, rest, placed
}

// fill copies up to limit Sends to the Receives from r on, for as long as each is
// one buffer in the token's region.
func fill(r *wv.Request, region []byte, token nd.LocalToken, sends []byte, size, limit int) (next *wv.Request, count int) {
	start := cpu.Address(region)
	end := start + uint64(len(region))
	for ; count < limit && r != nil && len(r.SGEs) == 1; count++ {
		sge := &r.SGEs[0]
		if at := cpu.Address(sge.Buffer); size > len(sge.Buffer) || at < start || at+uint64(len(sge.Buffer)) > end || sge.MemoryRegionToken != token {
			break
		}
		r.Length, r = size, r.Next
		cpu.CopySmall(sge.Buffer, sends[count*size:(count+1)*size])
	}
	return r, count
}

// ReceivedRun is Received for the Receives that PlaceRun has filled.
func (q *QueuePair) ReceivedRun(count int) {
	if count > 0 {
		q.owner.CompleteReceives(count)
	}
}

// nextGrant returns the pinned grant of the next Receive, if that is one sound
// buffer and no Send is part of the way in.
func (q *QueuePair) nextGrant() *grant {
	if !q.HasReceives() {
		return nil
	}
	sge := &q.receives.Head.SGEs[0]
	g := q.hold(wv.Key(sge.MemoryRegionToken))
	if g == nil || g.rights&localWrite == 0 {
		return nil
	}
	if _, inside := cpu.Within(g.buffer, cpu.Address(sge.Buffer), len(sge.Buffer)); !inside {
		return nil
	}
	return g
}
