package queue

import (
	"cmp"
	"net/netip"
	"slices"
	"sync/atomic"

	"github.com/netdirect-go/netdirect/internal/base/spin"
	"github.com/netdirect-go/netdirect/internal/core/device"
	"github.com/netdirect-go/netdirect/nd"
)

var lastPairID atomic.Uint64

// A Label says which layer of the SDK runs a pair. Package label describes the fields.
type Label struct {
	Owner, Name string
	Note        func() string
}

// identity is what a pair knows of itself only for Stats. The pair's lock guards all but id.
type identity struct {
	id               uint64
	label            Label
	local, peer      netip.AddrPort
	inboundReadLimit int
}

// SetLabel replaces the pair's label.
func (p *Pair) SetLabel(label Label) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.identity.label = label
}

// Label returns what SetLabel has set.
func (p *Pair) Label() Label {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.identity.label
}

// SetConnection tells the pair as much as its connector knows of the connection.
func (p *Pair) SetConnection(local, peer netip.AddrPort, inboundReadLimit int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.identity.local, p.identity.peer, p.identity.inboundReadLimit = local, peer, inboundReadLimit
}

// PairsOf returns the open pairs of an adapter, oldest first.
func PairsOf(adapter *device.Adapter) []*Pair {
	pairs := device.Children[*Pair](adapter)
	slices.SortFunc(pairs, func(x, y *Pair) int { return cmp.Compare(x.identity.id, y.identity.id) })
	return pairs
}

var publicStates = [...]nd.QueuePairState{
	fresh: nd.StateUnconnected, connecting: nd.StateConnecting, establishing: nd.StateConnecting,
	connected: nd.StateConnected, stopping: nd.StateEnding, drained: nd.StateEnded,
}

// Stats describes the pair. No lock may be held.
func (p *Pair) Stats() nd.QueuePairStats {
	p.device.Refresh()
	p.mu.Lock()
	defer p.mu.Unlock()
	status, now, id := p.device.Status(), spin.Now(), &p.identity
	p.sample(now, &status)
	stats := nd.QueuePairStats{
		ID: id.id, Owner: id.label.Owner, Label: id.label.Name, Number: status.Number,
		State: publicStates[p.state], Err: p.cause, Local: id.local, Peer: id.peer, Oldest: nd.RequestTypeNone,
		InboundReadLimit: id.inboundReadLimit, OutboundReadLimit: p.readLimit,
		LateReceives: status.LateReceives, SeesLateReceives: status.SeesLateReceives,
	}
	var sendsAwaitPoll, receivesAwaitPoll bool
	stats.Initiator, sendsAwaitPoll = p.sends.stats()
	stats.Receive, receivesAwaitPoll = p.receives.stats()
	if stats.Initiator.Outstanding > 0 {
		stats.Oldest = p.sends.At(p.sends.Done).RequestType
	}
	if p.state >= stopping {
		return stats
	}
	stats.Stalled = max(p.progress.sends.waited(now), status.LacksReceiveFor)
	if stats.Receive.Outstanding > 0 {
		stats.ReceiveIdle = p.progress.receives.waited(now)
	}
	stats.WaitsFor = p.heldFor() | waitsIf(status.LacksRoom, nd.WaitsForRoom) | waitsIf(status.LacksReceive, nd.WaitsForReceive) |
		waitsIf(sendsAwaitPoll || receivesAwaitPoll, nd.WaitsForPoll)
	if p.sends.Done != p.sends.Posted && !status.OwesNothing {
		stats.WaitsFor |= nd.WaitsForPeer | p.waitsForReads()
	}
	return stats
}

func waitsIf(condition bool, waits nd.Waits) nd.Waits {
	if condition {
		return waits
	}
	return 0
}

// heldFor returns why the pair keeps initiator requests from the provider, if it does.
func (p *Pair) heldFor() nd.Waits {
	switch {
	case p.sends.next == p.sends.Posted:
		return 0
	case p.state != connected:
		return nd.WaitsForConnection
	}
	return waitsIf(p.windows.malformed == nil, nd.WaitsForRelease)
}

// waitsForReads returns why a request has to wait for the Reads before it, if one has. A device
// holds such requests without saying so, but by the same rules as a software provider.
func (p *Pair) waitsForReads() nd.Waits {
	w, reads := &p.sends, 0
	for number := w.Done; number != w.Posted; number++ {
		switch r := w.At(number); {
		case reads > 0 && r.Flags&nd.OpReadFence != 0:
			return nd.WaitsForFence
		case r.Op.Fetches() && reads == p.readLimit:
			return nd.WaitsForReadLimit
		case r.Op.Fetches():
			reads++
		}
	}
	return 0
}

// stats also reports whether the queue is full, with results that would make room. The pair's lock is held.
func (w *workQueue) stats() (stats nd.QueueStats, awaitsPoll bool) {
	if w.srq != nil {
		stats = w.srq.stats()
		stats.Finished = w.Done
		return stats, stats.Results > 0 && stats.Outstanding+stats.Results >= stats.Depth
	}
	stats = nd.QueueStats{Depth: int(w.depth), Outstanding: int(w.next - w.Done), Finished: w.Done, Full: w.foundFull}
	w.cq.mu.Lock()
	defer w.cq.mu.Unlock()
	stats.Results = w.waiting
	for number := max(w.reported, w.Retired); number != w.Done; number++ { // those that are left to the next poll
		if !isSilent(w.At(number)) {
			stats.Results++
		}
	}
	return stats, stats.Results > 0 && w.isFull()
}

func (s *SharedReceiveQueue) stats() nd.QueueStats {
	s.mu.Lock()
	defer s.mu.Unlock()
	return nd.QueueStats{
		Shared: true, Depth: s.depth, Outstanding: s.posted(),
		Results: int(s.accepted-s.taken.load()) - s.posted(), Full: s.foundFull,
	}
}
