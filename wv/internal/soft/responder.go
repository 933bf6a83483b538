package soft

import (
	"encoding/binary"

	"github.com/netdirect-go/netdirect/internal/base/sharedmem"
	"github.com/netdirect-go/netdirect/wv"
)

// A Response is a Read or atomic of the peer's that awaits its answer.
type Response struct {
	Source Target
	// The link's own: where the peer wants the data, and the request's number.
	SinkAddress uint64
	SinkKey     wv.Key
	Number      uint32

	Op      wv.Opcode           // set by the Responder, as are the rest
	exempt  bool                // from the limit
	Refusal Refusal             // of a Read that was invalid when it arrived
	old     [wv.AtomicSize]byte // what an atomic found
}

// A Responder checks and serves the peer's Reads, Writes and atomics.
type Responder struct {
	// Offset is how much of the oldest response the link has taken. The link advances it.
	Offset int

	access *access
	ending *Ending

	due                 []Response // a ring
	first, count, limit int
	isRefusing          bool
	touching            Response // the request whose memory was last returned

	sent, received Tally
}

// IsRefusing reports whether an invalid Read waits for the answers before it, and will then
// end the connection. The link acts on no later request of the peer's.
func (p *Responder) IsRefusing() bool { return p.isRefusing }

// NextWrite returns the memory for what is left of a Write.
func (p *Responder) NextWrite(target Target) (memory []byte, ok bool) {
	p.touching.Op, p.touching.Source = wv.OpWrite, target
	return p.resolve(RemoteWrite)
}

// Written counts a piece of a Write that has been placed.
func (p *Responder) Written(bytes int, last bool) {
	p.received.Bytes += uint64(bytes)
	if last {
		p.received.Messages++
	}
}

// QueueRead takes a Read. The first may be exempt from the limit, if it is a link's own
// signal. It is also false if the Responder IsRefusing from now on.
func (p *Responder) QueueRead(read Response, exempt bool) bool {
	if p.isFull() && !exempt {
		p.ending.Refuse(TooManyReads, "the limit is %d", p.limit)
		return false
	}
	read.Op, read.exempt = wv.OpRead, exempt
	_, read.Refusal = p.access.resolve(read.Source, RemoteRead)
	p.push(&read)
	p.isRefusing = read.Refusal != Accepted
	return !p.isRefusing
}

// ServeAtomic carries out an atomic on the word at an address, and queues the answer.
// Unlike a Read it does not wait for its turn, so no later request can pass it.
func (p *Responder) ServeAtomic(a *Atomic, address uint64, key wv.Key, number uint32) bool {
	p.touching = Response{Op: a.Op, Source: Target{address, wv.AtomicSize, key}, Number: number}
	if address%wv.AtomicSize != 0 {
		p.refuse(Malformed, ", which is not aligned")
	} else if p.isFull() {
		p.refuse(TooManyReads, "")
	} else if word, ok := p.resolve(RemoteAtomic); ok {
		binary.NativeEndian.PutUint64(p.touching.old[:], a.Apply(word))
		p.push(&p.touching)
		return true
	}
	return false
}

func (p *Responder) isFull() bool {
	return p.count >= p.limit && (p.count > p.limit || p.count == 0 || !p.Oldest().exempt)
}

func (p *Responder) push(response *Response) {
	p.due[(p.first+p.count)%len(p.due)] = *response
	p.count++
}

// HasResponses reports whether a request of the peer's has yet to be answered.
func (p *Responder) HasResponses() bool { return p.count > 0 }

// Oldest returns the request that NextResponse answers.
func (p *Responder) Oldest() *Response { return &p.due[p.first] }

// NextResponse follows HasResponses, and returns what is left of the oldest answer. That to
// an atomic is the old value in host order. A Read's key may have died since it arrived.
func (p *Responder) NextResponse() (rest []byte, ok bool) {
	response := p.Oldest()
	if response.Op.IsAtomic() {
		return response.old[:], true
	}
	if p.touching = *response; response.Refusal != Accepted {
		p.refuse(response.Refusal, "")
		return nil, false
	}
	memory, ok := p.resolve(RemoteRead)
	if !ok {
		return nil, false
	}
	return memory[p.Offset:], true
}

// Responded reports that the link has taken all of the oldest answer.
func (p *Responder) Responded() {
	p.sent.Count(p.Oldest().Source.Length)
	p.Offset, p.first, p.count = 0, (p.first+1)%len(p.due), p.count-1
}

func (p *Responder) resolve(need Rights) ([]byte, bool) {
	p.access.last = peersRequest
	memory, refusal := p.access.resolve(p.touching.Source, need)
	switch {
	case refusal == NoRights && need == RemoteAtomic:
		p.refuse(refusal, ", which lacks MRAllowRemoteAtomic")
	case refusal != Accepted:
		p.refuse(refusal, "")
	}
	return memory, refusal == Accepted
}

// refuse ends the connection over the request that is being touched.
func (p *Responder) refuse(refusal Refusal, remark string) {
	if p.ending.Begun() {
		return
	}
	refused, t := p.touching, &p.touching.Source
	p.ending.Refuse(refusal, "the peer's %v named %d bytes at %#x with the key %#x%s", refused.Op, t.Length, t.Address, t.Key, remark)
	if refused.Op.Fetches() {
		p.ending.end.Read = &refused
	}
}

// Invalidate shuts the window that a peer's Send names. Its Invalidate on this
// side then has nothing left to do.
func (p *Responder) Invalidate(key wv.Key) bool {
	g, _ := p.access.remoteGrant(key)
	if g == nil || g.local != 0 {
		p.ending.Refuse(CannotInvalidate, "the key is %#x", key)
		return false
	}
	g.key.Store(0) // only this pair uses it, so there is no other pass to await
	return true
}

// A Lease is a key that grants the peer all of a block, which the link may lend it.
type Lease struct {
	Block  *sharedmem.Block
	Rights Rights
	Key    wv.Key
	grant  *grant
}

// Lapsed reports whether the key has stopped working. It needs no lock.
func (l *Lease) Lapsed() bool { return l.grant.key.Load() != uint32(l.Key) }

// LeaseOf returns the lease of key, if it has one, and ends nothing. The link may lend
// the block within this pass.
func (p *Responder) LeaseOf(key wv.Key) (_ Lease, ok bool) {
	if g, _ := p.access.remoteGrant(key); g != nil && g.block != nil && g.remote != 0 {
		return Lease{g.block, g.remote, key, g}, true
	}
	return Lease{}, false
}
