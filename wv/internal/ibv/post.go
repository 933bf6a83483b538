//go:build linux

package ibv

import (
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/hardware"
	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/verbs"
)

// maxBatch is the most requests that one call into C posts.
const maxBatch = 32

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

// PostSend fills the sender's batch from the slots, and posts it with one call into C.
func (q *queuePair) PostSend() {
	count := 0
	for q.CanStart() {
		r := q.Sends.At(q.Sends.Started)
		if count > 0 && (count == q.sender.Size() || r.Window != nil) {
			q.post(count)
			count = 0
			continue
		}
		if (q.reads > 0 || q.muted) && q.mustWait(r) {
			q.Hold()
			break
		}
		if !q.Start(r) {
			if !q.StartHidden(r) {
				break
			}
		}
		wr := q.sender.Append(count)
		count++
		wr.ID, wr.Flags = uint64(q.StartedID()), wireFlags[r.Flags%nd.OpFlags(len(wireFlags))]
		if hardware.IsSignalled(r) {
			wr.Flags |= verbs.SendSignaled
		}
		if !wr.UseSGEs(r.SGList) {
			wr.CopySGEs(r.SGList)
		}
		if r.Op == wv.OpSend {
			wr.Opcode = verbs.OpSend
			continue
		}
		wr.Opcode, wr.RemoteAddress, wr.RemoteKey = verbs.OpWrite, r.RemoteAddress, uint32(r.RemoteKey)
		if r.Op != wv.OpWrite && q.describe(wr, r) {
			count = 0
		}
	}
	if count > 0 { // This is post, which is too long to be inlined.
		if outcome := q.sender.Post(); outcome != verbs.Posted {
			q.recoverPost(count, outcome)
		}
	}
}

// describe turns wr from a Write into another request, and reports whether it has posted that too.
func (q *queuePair) describe(wr *verbs.SendSlot, r *wv.Request) (posted bool) {
	switch r.Op {
	case wv.OpRead:
		q.describeRead(wr)
	case wv.OpFetchAndAdd:
		wr.SetAtomic(verbs.OpFetchAndAdd, r.Value, 0)
	case wv.OpCompareAndSwap:
		wr.SetAtomic(verbs.OpCompareAndSwap, r.Compare, r.Value)
	case wv.OpWriteWithImmediate:
		wr.SetImmediate(uint32(r.Value))
	case wv.OpNop:
		describeEmptyWrite(wr)
	default:
		q.postWindow(wr, r)
		return true
	}
	return false
}

func (q *queuePair) PostReceive() {
	for q.CanReceive() {
		r, id := q.NextReceive()
		if outcome := q.receiver.Post(uint64(id), r.SGList); outcome != verbs.Posted {
			q.refused(outcome)
			return
		}
		q.Receives.Started++
	}
}

// mustWait reports whether r has to wait for the peer's first message, or for earlier Reads.
//
// The SDK enforces read limits and fences itself on siw, for these reasons. siw rounds the
// read limit up, and cannot fence a Read. Like all iWARP devices, it completes Sends ahead of
// Reads. It answers a queued empty Read with the data that it sent last. It answers no Read
// while one of its own fences is waiting, so fences on both sides could deadlock.
func (q *queuePair) mustWait(r *wv.Request) bool {
	t, isRead := &q.device.traits, r.Op == wv.OpRead
	q.muted = q.muted && q.Receives.Done == 0
	fenced := r.Flags&nd.OpReadFence != 0 && (isRead || t.siw || t.dropsFences && r.Op != wv.OpSend)
	return q.muted || q.reads > 0 && (fenced || isRead && (q.reads >= q.readLimit || r.Length == 0))
}

func (q *queuePair) describeRead(wr *verbs.SendSlot) {
	t := &q.device.traits
	wr.Opcode = verbs.OpRead
	if t.countsReads() {
		q.reads++
	}
	if t.iwarp {
		wr.Flags &^= verbs.SendFence // mustWait has seen to it
	}
	if wr.SGECount == 0 && t.siw { // which would use the last SGE in that slot
		wr.SGECount = 1
	}
}

func describeEmptyWrite(wr *verbs.SendSlot) {
	wr.Opcode, wr.RemoteAddress, wr.RemoteKey = verbs.OpWrite, 0, hardware.EmptyWriteKey
	wr.CopySGEs(nil)
}

// postWindow posts a Bind or Invalidate, which is the batch's only request.
func (q *queuePair) postWindow(wr *verbs.SendSlot, r *wv.Request) {
	describeEmptyWrite(wr)
	w := r.Window.(*window)
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.describe(&wr.SendWR, r.Op); err != nil {
		q.Withdraw(1)
		q.Fail(r, fault.About("Invalidate", err))
		return
	}
	q.post(1)
}

// post hands the device the batch, which has count requests.
func (q *queuePair) post(count int) {
	if outcome := q.sender.Post(); outcome != verbs.Posted {
		q.recoverPost(count, outcome)
	}
}

func (q *queuePair) recoverPost(count int, failure verbs.Outcome) {
	if !q.sender.RingAgain(failure) {
		q.Withdraw(count - q.sender.Taken())
		q.refused(failure)
	}
}

func (q *queuePair) PostMarker(id hardware.WorkID) bool {
	wr := q.sender.Append(0)
	describeEmptyWrite(wr)
	wr.ID, wr.Flags = uint64(id), verbs.SendSignaled
	outcome := q.sender.Post()
	posted := outcome == verbs.Posted || q.sender.RingAgain(outcome)
	if !posted && !q.HasEnded() {
		q.refused(outcome)
	}
	return posted
}

func (q *queuePair) Succeeded(r *wv.Request) {
	if r.Op == wv.OpRead && q.reads > 0 {
		q.reads--
	} else if r.Op == wv.OpInvalidate {
		r.Window.(*window).invalidated()
	}
}
