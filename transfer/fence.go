package transfer

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/netdirect-go/netdirect/internal/base/spin"
)

// maxAbsentEngines is how many engines without a Peer are remembered, in case they connect again.
const maxAbsentEngines = 1024

// An unfenced lists the links to one engine whose Writes may still land, although no call waits for
// them. The Engine keeps it, so it also holds up other Peers of that engine, and outlasts Peer.Close.
type unfenced struct {
	links []linkID      // the other engine's names for them
	since time.Duration // when the last was added
}

// requireFence and confirmFence replace the whole map, so that the data path reads it without a lock.
func (e *Engine) requireFence(at engineID, id linkID) {
	e.mu.Lock()
	defer e.mu.Unlock()
	all := maps.Clone(*e.unfenced.Load())
	all[at] = unfenced{append(slices.Clone(all[at].links), id), spin.Now()}
	if len(all) > len(e.peers)+maxAbsentEngines {
		delete(all, e.longestAbsent(all))
	}
	e.unfenced.Store(&all)
}

func (e *Engine) confirmFence(at engineID, id linkID) {
	e.mu.Lock()
	defer e.mu.Unlock()
	all := maps.Clone(*e.unfenced.Load())
	rest := all[at]
	rest.links = slices.DeleteFunc(slices.Clone(rest.links), func(other linkID) bool { return other == id })
	if all[at] = rest; len(rest.links) == 0 {
		delete(all, at)
	}
	e.unfenced.Store(&all)
}

// longestAbsent returns the engine with the oldest entry, among those that have no Peer.
func (e *Engine) longestAbsent(all map[engineID]unfenced) engineID {
	absent := maps.Clone(all)
	for p := range e.peers {
		delete(absent, p.remoteEngine)
	}
	return slices.MinFunc(slices.Collect(maps.Keys(absent)), func(a, b engineID) int { return cmp.Compare(all[a].since, all[b].since) })
}

func (p *Peer) unfenced() []linkID { return (*p.engine.unfenced.Load())[p.remoteEngine].links }

// awaitFences reports whether calls must wait for a fence, and asks for it. It asks on every
// link, since any of them may be silent. A link that is still up confirms its Writes itself.
func (p *Peer) awaitFences() bool {
	ids := p.unfenced()
	for _, id := range ids {
		if slices.ContainsFunc(p.links, func(l *link) bool { return l.peerLink == id }) {
			continue
		}
		for _, l := range p.links {
			if _, isAsked := l.fencing[id]; isAsked {
				continue
			}
			l.fencing[id] = struct{}{}
			l.ask(frame{header: header{Kind: frameFence, Subject: uint64(id)}}, func(_ frame, lost bool) {
				if delete(l.fencing, id); !lost {
					p.engine.confirmFence(l.peerEngine, id)
				}
			})
		}
	}
	return len(ids) > 0
}

// seal returns once nothing that an engine has sent over a link can land any more. No lock is held.
func (e *Engine) seal(id linkID, of engineID) {
	e.mu.Lock()
	l := e.links[id]
	e.mu.Unlock()
	if l != nil && l.peerEngine == of {
		l.failUnlocked(errFenced)
		<-l.sealed
	}
}
