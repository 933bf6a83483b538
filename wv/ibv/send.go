//go:build linux

package ibv

import (
	"github.com/netdirect-go/netdirect/internal/fault"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/ibv/internal/verbs"
)

const (
	// maxBatch is the most requests that one call into C posts.
	maxBatch = 32
	// maxSignalInterval bounds how many silent successes one completion reports.
	maxSignalInterval = 256
	// emptyWriteKey is for a Write of no bytes, whose key nobody checks, though
	// some iWARP cards refuse 0.
	emptyWriteKey = 1
)

// A signal says whether a request that succeeds has a completion.
type signal uint8

const (
	unsignalled signal = iota // no; a later completion implies its success
	signalled                 // yes, and the program has made room for it
	hidden                    // yes, though it is silent, so it takes hidden room
)

type posted struct {
	request *wv.Request // nil once the device is done with it
	signal  signal
}

// A sendQueue tracks a queue pair's initiator requests.
type sendQueue struct {
	sender  *verbs.Sender
	ring    []posted // by number
	next    uint32   // the number of the next request
	settled uint32   // no unsignalled request before this one is outstanding
	due     int      // completions that the channel owes, a marker's included
	hidden  int      // those of them that take hidden room
	marking bool     // a marker is outstanding
	faulted bool     // a request has not succeeded, so later ones imply nothing

	run        int // unsignalled requests since the last signalled one
	interval   int // the run at which to signal, if there is room
	depth      int // the run at which there is no choice
	signalFrom int // the length from which there is none either

	reads, readLimit int // on iWARP only

	// Requests that cannot go yet, and all after them.
	held, lastHeld *wv.Request
	starved        bool // they wait in the completion queue's line for room
}

func (s *sendQueue) init(depth int, t traits) {
	s.ring = make([]posted, ringSize(depth))
	s.depth, s.interval, s.signalFrom = depth, min(max(1, depth/2), maxSignalInterval), t.alwaysSignalFrom()
}

func (s *sendQueue) at(number uint32) *posted { return &s.ring[number&uint32(len(s.ring)-1)] }

// wireFlags translates the low bits of a request's flags.
var wireFlags = func() (table [2 * nd.OpInline]verbs.SendFlags) {
	for flags := range table {
		for flag, wire := range map[nd.OpFlags]verbs.SendFlags{
			nd.OpReadFence: verbs.SendFence, nd.OpSendAndSolicitEvent: verbs.SendSolicited, nd.OpInline: verbs.SendInline,
		} {
			if nd.OpFlags(flags)&flag != 0 {
				table[flags] |= wire
			}
		}
	}
	return table
}()

func (q *queuePair) PostSend(first, last *wv.Request) {
	switch s := &q.sends; {
	case q.ending.begun:
	case s.held != nil:
		s.lastHeld.Next, s.lastHeld = first, last
	default:
		if rest := q.submit(first); rest != nil {
			s.held, s.lastHeld = rest, last
			q.sendCQ.holders.Add(1)
			q.sendCQ.nudge()
		}
	}
}

// resume posts held requests, as far as they can go now.
func (q *queuePair) resume() {
	if s := &q.sends; s.held != nil && !q.ending.begun {
		if s.held = q.submit(s.held); s.held == nil {
			q.sendCQ.holders.Add(-1)
		}
	}
}

// submit posts the chain from r on, and returns the part that must wait.
func (q *queuePair) submit(r *wv.Request) *wv.Request {
	s := &q.sends
	count := 0 // requests in the batch
	for ; r != nil; r = r.Next {
		if count == s.sender.Size() || r.Window != nil {
			if q.post(count); q.ending.begun {
				return nil
			}
			count = 0
		}
		signal, isPlain := s.plainSignal(r)
		if !isPlain && !q.admit(r, &signal) {
			break
		}

		wr, sges := s.sender.At(count)
		count++
		wr.ID, wr.SGECount = newID(sendWork, s.next), int32(len(r.SGEs))
		wr.Flags = wireFlags[r.Flags%nd.OpFlags(len(wireFlags))]
		wr.RemoteAddress, wr.RemoteKey = r.RemoteAddress, uint32(r.RemoteKey)
		copySGEs(sges, r.SGEs)
		*s.at(s.next) = posted{r, signal}
		s.next++
		if s.run++; signal != unsignalled {
			wr.Flags |= verbs.SendSignaled
			s.run = 0
			s.due++
		}

		switch r.Op {
		case wv.OpSend:
			wr.Opcode = verbs.OpSend
		case wv.OpWrite:
			wr.Opcode = verbs.OpWrite
		case wv.OpRead:
			q.describeRead(wr, sges)
		default:
			if q.postControl(wr, r, count); q.ending.begun {
				return nil
			}
			count = 0
		}
	}
	q.post(count)
	return r
}

// plainSignal returns the signal of a request that needs nothing else decided.
func (s *sendQueue) plainSignal(r *wv.Request) (_ signal, isPlain bool) {
	switch {
	case r.Op != wv.OpSend && r.Op != wv.OpWrite:
		return signalled, false
	case r.Flags&nd.OpSilentSuccess == 0:
		return signalled, true
	}
	return unsignalled, s.run+1 < s.interval && r.Length < s.signalFrom
}

// admit decides whether a request off the fast path can go now, and its signal.
func (q *queuePair) admit(r *wv.Request, signal *signal) bool {
	s := &q.sends
	// siw rounds the read limit up, cannot fence a Read, and like all iWARP
	// completes Sends ahead of Reads. So Reads are signalled and counted here.
	counted := r.Op == wv.OpRead && q.device.traits.iwarp
	if counted && s.reads > 0 && (s.reads >= s.readLimit || r.Flags&nd.OpReadFence != 0) {
		return false
	}
	if r.Flags&nd.OpSilentSuccess != 0 {
		needed := counted || r.Window != nil || r.Op == wv.OpNop || s.run+1 >= s.depth || r.Length >= s.signalFrom
		switch {
		case (needed || s.run+1 >= s.interval) && q.sendCQ.room.take():
			*signal = hidden
			s.hidden++
		case !needed:
			*signal = unsignalled
		default:
			if !s.starved {
				s.starved = true
				q.sendCQ.room.enqueue(q)
			}
			return false
		}
	}
	if counted {
		s.reads++
	}
	return true
}

func (q *queuePair) describeRead(wr *verbs.SendWR, sges []verbs.SGE) {
	wr.Opcode = verbs.OpRead
	if q.device.traits.iwarp {
		wr.Flags &^= verbs.SendFence // admit has seen to it
	}
	if wr.SGECount == 0 && q.device.traits.siw { // which would use the last SGE in that slot
		wr.SGECount, sges[0] = 1, verbs.SGE{}
	}
}

// postControl posts a batch that ends with a request that moves no data. With a
// window, that is the batch's only request.
func (q *queuePair) postControl(wr *verbs.SendWR, r *wv.Request, count int) {
	wr.Opcode, wr.RemoteAddress, wr.RemoteKey = verbs.OpWrite, 0, emptyWriteKey
	if r.Window == nil {
		q.post(count)
		return
	}
	w := r.Window.(*window)
	w.mu.Lock()
	err := w.describe(wr, r.Op)
	if err == nil {
		q.post(count)
	}
	w.mu.Unlock()
	if err != nil {
		q.unpost(count)
		q.fail(r, fault.About("Invalidate", err))
	}
}

// post hands the device the first count requests of the batch.
func (q *queuePair) post(count int) {
	if count == 0 {
		return
	}
	if taken, err := q.sends.sender.Post(count); err != nil {
		q.unpost(count - taken)
		q.sawRefusal(err)
	}
}

// unpost forgets the last count requests, which the drain then cancels.
func (q *queuePair) unpost(count int) {
	s := &q.sends
	for i := range uint32(count) {
		q.retire(s.at(s.next - 1 - i))
	}
}

// retire frees a request's place in the ring, and in the completion queue.
func (q *queuePair) retire(p *posted) {
	p.request = nil
	if p.signal != unsignalled {
		q.sends.due--
	}
	if p.signal == hidden {
		q.sends.hidden--
		q.sendCQ.room.give(1)
	}
}

func (q *queuePair) completeSend(number uint32, c *verbs.Completion) {
	s := &q.sends
	if q.settle(number); s.settled == number {
		s.settled++ // before its place in the ring is used again
	}
	p := s.at(number)
	request := p.request
	if request == nil {
		return
	}
	q.retire(p)
	if request.Op == wv.OpRead && s.reads > 0 {
		s.reads--
	}
	if c.Status == verbs.Success {
		q.owner.Complete(wv.Completion{Request: request})
		return
	}
	s.faulted = true
	if cause := q.device.explainCompletion(request, c); cause != nil {
		q.fail(request, cause)
	} else {
		q.sawFlush()
	}
}

// settle reports the unsignalled requests before one that has completed. They
// have succeeded, or they would have had completions of their own by now.
func (q *queuePair) settle(number uint32) {
	s := &q.sends
	for ; int32(number-s.settled) > 0 && !s.faulted; s.settled++ {
		if p := s.at(s.settled); p.request != nil && p.signal == unsignalled {
			request := p.request
			p.request = nil
			q.owner.Complete(wv.Completion{Request: request})
		}
	}
}
