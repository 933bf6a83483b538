package soft

import (
	"cmp"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// Parts are what a link works on, under the queue pair's lock. The link embeds them, and
// Attach sets them up. A method of theirs that returns nil or false has begun the Ending,
// unless it says otherwise.
type Parts struct {
	Requester Requester // this side's initiator requests
	Receiver  Receiver  // its Receives
	Responder Responder // the peer's Reads, Writes and atomics
	Ending    Ending
	access    access
}

func (p *Parts) parts() *Parts { return p }

func (p *Parts) init(q *QueuePair, terms wv.Terms) {
	p.access = access{table: &q.device.keys, lock: q.mu}
	p.Ending.sends = q.sends
	p.Requester = Requester{queue: q.sends, access: &p.access, ending: &p.Ending, readLimit: terms.Outbound, windows: windowWork{pair: q}}
	p.Receiver = Receiver{
		queue: q.receives, access: &p.access, ending: &p.Ending, pair: q, srq: q.srq,
		patience: cmp.Or(terms.Tuning.ReceiveWait, defaultReceiveWait),
	}
	p.Responder = Responder{access: &p.access, ending: &p.Ending, limit: terms.Inbound}
	p.Responder.due = make([]Response, terms.Inbound+1) // one more, for iWARP's ready signal
}

// The rest are the usual outcomes of Requester.Next and Receiver.Next, in pieces that are
// small enough to be inlined. They never begin the Ending.

// WaitingRequest follows HasWaiting, and returns the oldest such request. The link may
// transmit that if it IsCleared, and must otherwise ask Requester.Next.
func (p *Parts) WaitingRequest() *wv.Request {
	p.access.last = nextRequest
	return p.Requester.queue.At(p.Requester.queue.Started)
}

// IsCleared reports whether r, whose opcode is op, is known to be free to go.
func (p *Parts) IsCleared(r *wv.Request, op wv.Opcode) bool {
	return p.Requester.reads == 0 && (p.access.checked[op%wv.Opcodes].Covers(r) || r.Flags&nd.OpInline != 0)
}

// OldestReceive returns the slot of the oldest Receive, if there is one. The link may put
// more of a Send there if that Fits, and must otherwise ask Receiver.Next.
func (p *Parts) OldestReceive() *wv.Request {
	p.access.last = nextReceive
	return p.Receiver.queue.At(p.Receiver.queue.Done)
}

// Fits reports whether r is known to take length bytes.
func (p *Parts) Fits(r *wv.Request, length int) bool {
	return p.Receiver.queue.Done != p.Receiver.queue.Posted && length <= r.Length && p.access.checked[wv.OpReceive].Covers(r)
}
