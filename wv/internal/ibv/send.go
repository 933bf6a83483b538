//go:build linux

package ibv

import (
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/verbs"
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

	reads, readLimit int // only where Reads are counted

	// Requests that cannot go yet, and all after them.
	held, lastHeld *wv.Request
	starved        bool // they wait in the completion queue's line for room
	muted          bool // they wait for the peer to speak first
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
	s := &q.sends
	if q.ending.begun {
		return
	}
	if s.held != nil || s.muted {
		q.hold(first, last)
		return
	}
	rest, count := s.stage(first, 0, nil)
	if rest == nil {
		if outcome := s.sender.Post(count); outcome != verbs.Posted {
			q.refused(count, outcome)
		}
	} else if rest = q.submit(rest, count); rest != nil {
		q.hold(rest, last)
	}
}

// hold keeps a chain back, and has the completion queue watched meanwhile.
func (q *queuePair) hold(first, last *wv.Request) {
	s := &q.sends
	if s.held != nil {
		s.lastHeld.Next, s.lastHeld = first, last
		return
	}
	s.held, s.lastHeld = first, last
	q.sendCQ.holders.Add(1)
	q.sendCQ.nudge()
}

// resume posts held requests, as far as they can go now.
func (q *queuePair) resume() {
	if s := &q.sends; s.held != nil && !s.muted && !q.ending.begun {
		if s.held = q.submit(s.held, 0); s.held == nil {
			q.sendCQ.holders.Add(-1)
		}
	}
}

// stage adds requests to a batch of count, for as long as they fit and need
// nothing decided. If decided is not nil, it adds only r, with that signal. It
// is the whole of most posts, and calls nothing, to stay in registers.
func (s *sendQueue) stage(r *wv.Request, count int, decided *signal) (rest *wv.Request, _ int) {
	for batch := s.sender.Batch; r != nil && uint(count) < uint(len(batch)); {
		signal := signalled
		switch {
		case decided != nil:
			signal = *decided
		case r.Op != wv.OpSend && r.Op != wv.OpWrite, r.Flags&nd.OpReadFence != 0 && s.reads > 0:
			return r, count
		case r.Flags&nd.OpSilentSuccess == 0:
		case s.run+1 < s.interval && r.Length < s.signalFrom:
			signal = unsignalled
		default:
			return r, count
		}

		slot := &batch[count]
		slot.Flags = wireFlags[r.Flags%nd.OpFlags(len(wireFlags))]
		if signal == unsignalled {
			s.run++
		} else {
			slot.Flags |= verbs.SendSignaled
			s.run = 0
			s.due++
		}
		if slot.Opcode = verbs.OpSend; r.Op != wv.OpSend {
			slot.Opcode, slot.RemoteAddress, slot.RemoteKey = verbs.OpWrite, r.RemoteAddress, uint32(r.RemoteKey)
		}
		slot.ID, slot.SGECount = newID(sendWork, s.next), int32(copySGEs(slot.SGEs, r.SGList))
		p := s.at(s.next)
		p.request, p.signal = r, signal
		s.next++
		if r, count = r.Next, count+1; decided != nil {
			break
		}
	}
	return r, count
}

// submit posts a batch of count and the chain from r on, and returns the part
// that must wait.
func (q *queuePair) submit(r *wv.Request, count int) *wv.Request {
	s := &q.sends
	for r != nil && !q.ending.begun {
		if count == len(s.sender.Batch) || count > 0 && r.Window != nil {
			q.post(count)
			count = 0
			continue
		}
		signal, ok := q.admit(r)
		if !ok {
			break
		}
		request, slot := r, &s.sender.Batch[count]
		r, count = s.stage(r, count, &signal)
		switch request.Op {
		case wv.OpSend, wv.OpWrite:
			r, count = s.stage(r, count, nil)
		case wv.OpRead:
			q.describeRead(slot)
		case wv.OpFetchAndAdd:
			slot.SetAtomic(verbs.OpFetchAndAdd, q.owner.Operands(request).Value, 0)
		case wv.OpCompareAndSwap:
			operands := q.owner.Operands(request)
			slot.SetAtomic(verbs.OpCompareAndSwap, operands.Compare, operands.Value)
		case wv.OpWriteWithImmediate:
			slot.SetImmediate(request.Immediate)
		default:
			q.postControl(&slot.SendWR, request, count)
			count = 0
		}
	}
	q.post(count)
	return r
}

// admit decides whether a request can go now, and its signal.
func (q *queuePair) admit(r *wv.Request) (_ signal, ok bool) {
	s, signal := &q.sends, signalled
	// siw rounds the read limit up, cannot fence a Read, and like all iWARP
	// completes Sends ahead of Reads. So Reads are signalled and counted here.
	// It answers an empty Read that had to queue with what it sent last, and no
	// Read at all while a fence is up, so that two fences could wait for each other.
	counted := r.Op == wv.OpRead && q.device.traits.countsReads()
	fenced := r.Flags&nd.OpReadFence != 0 && (counted || q.device.traits.siw || q.device.traits.dropsFences && r.Op != wv.OpSend)
	if s.reads > 0 && (fenced || counted && (s.reads >= s.readLimit || r.Length == 0)) {
		return 0, false
	}
	if r.Flags&nd.OpSilentSuccess != 0 {
		needed := counted || r.Window != nil || r.Op == wv.OpNop || s.run+1 >= s.depth || r.Length >= s.signalFrom
		switch {
		case (needed || s.run+1 >= s.interval) && q.sendCQ.room.take():
			signal = hidden
			s.hidden++
		case !needed:
			signal = unsignalled
		default:
			if !s.starved {
				s.starved = true
				q.sendCQ.room.enqueue(q)
				q.sendCQ.nudge() // room may have come free just now
			}
			return 0, false
		}
	}
	if counted {
		s.reads++
	}
	return signal, true
}

func (q *queuePair) describeRead(wr *verbs.SendSlot) {
	wr.Opcode = verbs.OpRead
	if q.device.traits.iwarp {
		wr.Flags &^= verbs.SendFence // admit has seen to it
	}
	if wr.SGECount == 0 && q.device.traits.siw { // which would use the last SGE in that slot
		wr.SGECount = 1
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
	if outcome := q.sends.sender.Post(count); outcome != verbs.Posted {
		q.refused(count, outcome)
	}
}

func (q *queuePair) refused(count int, outcome verbs.Outcome) {
	q.unpost(count - q.sends.sender.Taken())
	q.sawRefusal(outcome.Err())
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
		if request.Op == wv.OpInvalidate {
			request.Window.(*window).invalidated()
		}
		q.finishRequest(request, nd.Success)
		return
	}
	s.faulted = true
	// rxe gives up over a bad buffer without saying so, and flushes that request too.
	mayBeToBlame := c.Status != verbs.Flushed || q.device.traits.rxe && !q.ending.told && q.ending.confidence != presumed
	if mayBeToBlame {
		if cause := q.device.explainCompletion(request, c); cause != nil {
			if c.Status == verbs.RetriesExceeded {
				cause = q.channel.explainSilence(cause)
			}
			q.fail(request, cause)
			return
		}
	}
	q.sawFlush()
}

// settle reports the unsignalled requests before one that has completed. They
// have succeeded, or they would have had completions of their own by now.
func (q *queuePair) settle(number uint32) {
	s := &q.sends
	for ; int32(number-s.settled) > 0 && !s.faulted; s.settled++ {
		if p := s.at(s.settled); p.request != nil && p.signal == unsignalled {
			request := p.request
			p.request = nil
			q.finishRequest(request, nd.Success)
		}
	}
}
