package transfer

import (
	"maps"
	"slices"
)

// The engine lists the links with Writes that may yet land and that no call waits for, by the peer's
// engine and the peer's name for them. So the list also holds up another Peer of that engine, and
// outlasts Peer.Close.

func (e *Engine) requireFence(at engineID, id linkID) {
	e.changeUnfenced(at, func(ids []linkID) []linkID { return append(ids, id) })
}

func (e *Engine) confirmFence(at engineID, id linkID) {
	e.changeUnfenced(at, func(ids []linkID) []linkID {
		return slices.DeleteFunc(ids, func(other linkID) bool { return other == id })
	})
}

// changeUnfenced replaces the list, so that the data path reads it without a lock.
func (e *Engine) changeUnfenced(at engineID, change func([]linkID) []linkID) {
	e.mu.Lock()
	defer e.mu.Unlock()
	unfenced := maps.Clone(*e.unfenced.Load())
	if unfenced[at] = change(slices.Clone(unfenced[at])); len(unfenced[at]) == 0 {
		delete(unfenced, at)
	}
	e.unfenced.Store(&unfenced)
}

func (p *Peer) unfenced() []linkID { return (*p.engine.unfenced.Load())[p.remoteEngine] }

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
