//go:build linux

package verbs

import (
	"runtime"
	"syscall"
	"unsafe"

	"github.com/netdirect-go/netdirect/wv"
)

// The types here post and poll with one call into C and no allocation. Each
// holds the arrays that C reads and fills, and serves one
// goroutine at a time. A constructor adds those to pins, which the caller
// unpins after the last use.

// A Sender posts batches of work requests to a send queue.
type Sender struct {
	batch   []SendSlot
	post    preparedCall
	refused uintptr
	ring    preparedCall // its function is 0 unless the doorbell is a command
}

// A SendSlot is a work request with room for its SGEs.
type SendSlot struct {
	SendWR
	room []SGE
	link *uintptr // where C finds its address
}

// NewSender prepares for batches of up to size requests.
func (qp *QP) NewSender(pins *runtime.Pinner, size, maxSGE int) *Sender {
	s, sges := &Sender{batch: make([]SendSlot, size)}, make([]SGE, size*maxSGE)
	pins.Pin(s)
	pins.Pin(&s.batch[0])
	pins.Pin(&sges[0])
	s.post = preparedCall{qp.context.postSend, [3]uintptr{addressOf(qp), 0, addressOf(&s.refused)}}
	link := &s.post.args[1]
	for i := range s.batch {
		slot := &s.batch[i]
		slot.room, slot.link = sges[i*maxSGE:][:maxSGE], link
		link = &slot.next
	}
	return s
}

// Size returns the most requests in a batch.
func (s *Sender) Size() int { return len(s.batch) }

// Append ends the batch with its request number index, which is as its last use left it.
func (s *Sender) Append(index int) *SendSlot {
	slot := &s.batch[index]
	*slot.link, slot.next = addressOf(slot), 0
	return slot
}

// UseSGEs has the library read list in place, which must be pinned. It reports false if
// the list or one of its SGEs is empty, and CopySGEs must follow.
func (s *SendSlot) UseSGEs(list []wv.SGE) bool {
	for i := range list {
		if list[i].Length == 0 {
			return false
		}
	}
	s.sges, s.SGECount = addressOf(unsafe.SliceData(list)), int32(len(list))
	return len(list) > 0
}

// CopySGEs gives the request a copy of list.
func (s *SendSlot) CopySGEs(list []wv.SGE) {
	s.sges, s.SGECount = addressOf(&s.room[0]), copySGEs(s.room, list)
}

// copySGEs leaves out empty SGEs, which some devices read as 2 GiB, and returns the count of the others.
func copySGEs(to []SGE, from []wv.SGE) (count int32) {
	to[0] = SGE{} // irdma reads the first whatever the count
	for _, sge := range from {
		if sge.Length > 0 {
			to[count] = SGE{Address: sge.Address, Length: sge.Length, Key: uint32(sge.Key)}
			count++
		}
	}
	return count
}

// Post posts the batch. After a failure, the caller tries RingAgain.
func (s *Sender) Post() Outcome { return Outcome(s.post.run()) }

// UseDoorbellCommand is for rxe and siw. Their libraries fill the queue and then
// announce that with a write, which the kernel refuses once the process has changed its
// credentials; see EventChannel. RingAgain then repeats the announcement as an ioctl.
func (s *Sender) UseDoorbellCommand() {
	s.ring = preparedCall{ibv.postByCommand, [3]uintptr{s.post.args[0], 0, addressOf(&s.refused)}}
}

// RingAgain repeats the doorbell of a Post that has failed, and reports whether that worked.
func (s *Sender) RingAgain(failure Outcome) bool {
	wasForbidden := failure == Outcome(syscall.EACCES) || failure == -1 // siw passes on write's result
	return wasForbidden && s.refused == 0 && s.ring.function != 0 && s.ring.run() == 0
}

// Taken returns how many requests a Post that failed is known to have posted.
func (s *Sender) Taken() int {
	for i := range s.batch {
		if addressOf(&s.batch[i]) == s.refused {
			return i
		}
	}
	return 0
}

// An Outcome is what a post returns in C. Unlike an error it costs nothing to pass on.
type Outcome int32

// Posted is the Outcome of success.
const Posted Outcome = 0

// Err returns the errno of a failure.
func (o Outcome) Err() error { return errnoOf(int32(o)) }

// A Receiver posts Receives to a queue pair or a shared receive queue.
type Receiver struct {
	post    preparedCall
	refused uintptr
	wr      receiveWR
	room    []SGE
	minSGE  int32 // a Receive without any gets an empty one
}

// NewReceiver prepares to post to the queue pair.
func (qp *QP) NewReceiver(pins *runtime.Pinner, minSGE, maxSGE int) *Receiver {
	return newReceiver(pins, qp.context.postReceive, HandleOf(qp), minSGE, maxSGE)
}

// NewReceiver prepares to post to the queue.
func (s *SRQ) NewReceiver(pins *runtime.Pinner, minSGE, maxSGE int) *Receiver {
	return newReceiver(pins, s.context.postSRQ, HandleOf(s), minSGE, maxSGE)
}

func newReceiver(pins *runtime.Pinner, post function, queue Handle, minSGE, maxSGE int) *Receiver {
	r := &Receiver{room: make([]SGE, maxSGE), minSGE: int32(minSGE)}
	pins.Pin(r)
	pins.Pin(&r.room[0])
	r.wr.sges = addressOf(&r.room[0])
	r.post = preparedCall{post, [3]uintptr{uintptr(queue), addressOf(&r.wr), addressOf(&r.refused)}}
	return r
}

// Post posts a Receive.
func (r *Receiver) Post(id uint64, list []wv.SGE) Outcome {
	r.wr.id, r.wr.sgeCount = id, max(r.minSGE, copySGEs(r.room, list))
	return Outcome(r.post.run())
}

// PollBatch is the most completions that one Poll returns.
const PollBatch = 32

// A Poller polls and arms a completion queue.
type Poller struct {
	poll, arm   preparedCall
	completions [PollBatch]Completion
}

// NewPoller prepares to poll the queue.
func (cq *CQ) NewPoller(pins *runtime.Pinner) *Poller {
	p := new(Poller)
	pins.Pin(p)
	p.poll = preparedCall{cq.context.pollCQ, [3]uintptr{addressOf(cq), PollBatch, addressOf(&p.completions)}}
	p.arm = preparedCall{cq.context.notifyCQ, [3]uintptr{addressOf(cq)}}
	return p
}

// Poll returns completions, which are valid until the next Poll. It reports
// false if the queue is broken; drivers do not say why.
func (p *Poller) Poll() (_ []Completion, ok bool) {
	count := p.poll.run()
	return p.completions[:max(count, 0)], count >= 0
}

// Arm asks for one event, on the next completion that the device adds, or on
// the next that is solicited or a failure.
func (p *Poller) Arm(solicitedOnly bool) error {
	p.arm.args[1] = 0
	if solicitedOnly {
		p.arm.args[1] = 1
	}
	if code := p.arm.run(); code != 0 {
		return errnoOf(code)
	}
	return nil
}

// An EventTaker takes the events of a completion queue that has a channel to itself.
type EventTaker struct {
	take, ack preparedCall
	ignored   [2]uintptr
}

// NewEventTaker prepares to take the queue's events. The channel must not block.
func (cq *CQ) NewEventTaker(pins *runtime.Pinner) *EventTaker {
	t := new(EventTaker)
	pins.Pin(t)
	t.take = preparedCall{ibv.getCQEvent, [3]uintptr{addressOf(cq.channel), addressOf(&t.ignored[0]), addressOf(&t.ignored[1])}}
	t.ack = preparedCall{ibv.ackCQEvents, [3]uintptr{addressOf(cq), 1}}
	return t
}

// Take takes and acknowledges one event, and reports whether there was one.
func (t *EventTaker) Take() bool {
	if t.take.run() != 0 {
		return false
	}
	t.ack.run()
	return true
}

// StandInQP returns a queue pair without a device, for which posting calls the
// C function at an address. It is for measuring our own share of a post.
func StandInQP(post uintptr) *QP {
	return &QP{context: &Context{postSend: function(post), postReceive: function(post)}}
}
