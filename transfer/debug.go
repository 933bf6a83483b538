package transfer

import (
	"fmt"

	"github.com/netdirect-go/netdirect/internal/base/spin"
	"github.com/netdirect-go/netdirect/internal/label"
)

// This file has what package nddebug shows of peers and their queue pairs.

const owner = "transfer"

func (p *Peer) name() string {
	if p.remoteEngine == 0 {
		return "new peer"
	}
	return fmt.Sprintf("peer %08x", uint32(p.remoteEngine>>32))
}

func (p *Peer) describe() label.Peer {
	p.mu.Lock()
	defer p.mu.Unlock()
	d := label.Peer{Owner: owner, Name: p.name(), IsDialler: p.isDialler}
	if len(p.links) == 0 {
		d.Down = max(spin.Now()-p.downSince, 1)
	}
	for _, r := range p.rails {
		if r.stats.Provider != "" {
			d.Rails = append(d.Rails, label.Rail{Number: int(r.number), Remote: r.stats.Remote, IsUp: r.link != nil, LastError: r.stats.LastError})
		}
	}
	return d
}

// label names the link's queue pairs, now or when they are made. The caller holds Peer.mu.
func (l *link) label(railNumber uint8) {
	p := l.peer
	set := func(c *connection, role string, note func() string) {
		c.label = label.Label{Owner: owner, Name: fmt.Sprintf("%s rail %d %s", p.name(), railNumber, role)}
		if c.pair == nil {
			return
		}
		c.label.Note = func() string {
			p.mu.Lock()
			defer p.mu.Unlock()
			return note()
		}
		label.Set(c.pair, c.label)
	}
	set(&l.control, "control", func() string {
		return fmt.Sprintf("messages unacknowledged: %d; waiting for credit: %d; connections whose failed Writes may still land: %d",
			p.outgoing.unacknowledged.len(), p.outgoing.waiting.length, len(p.unfenced()))
	})
	set(&l.data, "data", func() string {
		s := &l.rail.stats
		return fmt.Sprintf("bytes read: %d; written: %d; in flight: %d; queued for the peer: %d; retries: %d", s.BytesRead, s.BytesWritten,
			l.bytesInFlight(), p.transfers[smallLane].bytes+p.transfers[bulkLane].bytes, s.Retries)
	})
}
