package transfer

import (
	"context"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
)

// A Remote is a peer's segment. It needs no closing. Its methods are safe for concurrent use.
type Remote struct {
	peer   *Peer
	id     segmentID
	name   string
	size   int64
	access Access
	stale  error // why; guarded by Peer.mu
}

// A Block is len(Buffer) bytes at Offset in a segment. Buffer is any memory of the caller's.
type Block struct {
	Offset int64
	Buffer []byte
}

// Open finds the segment that the peer exposes under a name, or fails with [ErrNoSegment].
func (p *Peer) Open(ctx context.Context, name string) (*Remote, error) {
	const op = "Open"
	if p.isMissing() {
		return nil, fault.Missing(op, "peer")
	}
	c := &call{data: []byte(name)}
	err := checkName(name)
	if err == nil {
		err = p.run(ctx, c, &p.opens)
	}
	if err != nil {
		return nil, fault.In(op, err)
	}
	return c.remote, nil
}

// Size returns the segment's length in bytes.
func (r *Remote) Size() int64 {
	if r == nil {
		return 0
	}
	return r.size
}

// Read fills each block's buffer from the segment. After a failure the buffers may be filled in part.
// The error is [ErrStale] if the segment is gone.
func (r *Remote) Read(ctx context.Context, blocks ...Block) error {
	return fault.In("Read", r.transfer(ctx, false, blocks))
}

// Write copies each block's buffer to the segment, and returns nil once all of them are there.
// The blocks land in no particular order, so they should not overlap. After a failure they may have
// landed in part, or may do so until a later call succeeds. The error is [ErrStale] if the segment is gone.
func (r *Remote) Write(ctx context.Context, blocks ...Block) error {
	return fault.In("Write", r.transfer(ctx, true, blocks))
}

// check returns the size of all blocks, unless one of them is refused.
func (r *Remote) check(isWrite bool, blocks []Block) (total int, _ error) {
	if r == nil || r.peer == nil {
		return 0, fault.Missing("", "remote segment")
	}
	for i := range blocks {
		offset, size := blocks[i].Offset, len(blocks[i].Buffer)
		switch {
		case offset < 0 || offset > r.size-int64(size):
			return 0, fault.New(nd.InvalidParameter, "block %d has %d bytes at offset %d, outside the %d bytes of %q", i, size, offset, r.size, r.name)
		case isWrite && r.access != ReadWrite:
			return 0, fault.New(nd.AccessViolation,
				"block %d has %d bytes for offset %d of %q, which is read-only; the peer must expose it as ReadWrite", i, size, offset, r.name)
		}
		total += size
	}
	return total, nil
}

// A grant has a segment's address and token for one link. It is empty until the peer has answered.
type grant struct {
	description
	refusal error
}

func (g *grant) isUsable() bool { return g != nil && g.ID != 0 }

// askToOpen takes over a queued Open.
func (l *link) askToOpen(c *call) {
	p := l.peer
	p.opens.remove(c)
	l.ask(frame{header{Kind: frameOpen}, c.data}, func(reply frame, lost bool) {
		if c.isFinished {
			return
		}
		if lost {
			p.enqueue(c, &p.opens)
			return
		}
		switch d, err := parseDescription(reply); {
		case err != nil:
			c.fail(err)
		case d.ID == 0:
			c.fail(fault.Wrap(ErrNoSegment, nd.BadNetworkName, "the peer exposes nothing as %q", c.data))
		default:
			if p.remotes[d.ID] == nil {
				p.remotes[d.ID] = &Remote{peer: p, id: d.ID, name: string(c.data), size: d.Size, access: d.Access}
			}
			c.remote, l.grants[d.ID] = p.remotes[d.ID], &grant{description: d}
			c.finish()
		}
	})
}

// askForGrant is for a segment that was opened on another link.
func (l *link) askForGrant(id segmentID) {
	g := new(grant)
	l.grants[id] = g
	l.ask(frame{header: header{Kind: frameGrant, Subject: uint64(id)}}, func(reply frame, lost bool) {
		if lost {
			return
		}
		switch d, err := parseDescription(reply); {
		case err != nil:
			g.refusal = err
		case d.ID != id:
			delete(l.grants, id)
			l.peer.dropRemote(id)
		default:
			g.description = d
		}
	})
}

// isRefusedEverywhere reports whether no link can get a token for r.
func (r *Remote) isRefusedEverywhere() bool {
	for _, l := range r.peer.links {
		if g := l.grants[r.id]; g == nil || g.refusal == nil {
			return false
		}
	}
	return true
}

// giveUp serves a frameRevoke. The reply waits for the batches that are in flight.
func (l *link) giveUp(id segmentID, request uint64) {
	delete(l.grants, id)
	l.peer.dropRemote(id)
	if inFlight := l.inFlight.all(); len(inFlight) > 0 {
		last := &inFlight[len(inFlight)-1]
		last.revocations = append(last.revocations, request)
	} else {
		l.reply(request, nd.Success, nil)
	}
}
