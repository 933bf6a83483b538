//go:build linux

package verbs

import (
	"runtime"
	"syscall"
)

// The types here post and poll with one call into C and no allocation. Each
// holds the arrays that C reads and fills, linked ahead of time, and serves one
// goroutine at a time. A constructor adds those to pins, which the caller
// unpins after the last use.

// A Sender posts batches of work requests to a send queue.
type Sender struct {
	Batch   []SendSlot // each as its last use left it
	post    preparedCall
	refused uintptr
	ring    preparedCall // its function is 0 unless the doorbell is a command
}

// A SendSlot is a work request with room for its SGEs.
type SendSlot struct {
	SendWR
	SGEs []SGE
}

// NewSender prepares for batches of up to size requests.
func (qp *QP) NewSender(pins *runtime.Pinner, size, maxSGE int) *Sender {
	s, sges := &Sender{Batch: make([]SendSlot, size)}, make([]SGE, size*maxSGE)
	pins.Pin(s)
	pins.Pin(&s.Batch[0])
	pins.Pin(&sges[0])
	for i := range s.Batch {
		slot := &s.Batch[i]
		slot.SGEs, slot.sges = sges[i*maxSGE:][:maxSGE], addressOf(&sges[i*maxSGE])
		if i > 0 {
			s.Batch[i-1].next = addressOf(slot)
		}
	}
	s.post = preparedCall{qp.context.postSend, [3]uintptr{addressOf(qp), addressOf(&s.Batch[0]), addressOf(&s.refused)}}
	return s
}

// Post posts the first count requests of the batch.
func (s *Sender) Post(count int) Outcome {
	last := &s.Batch[count-1]
	next := last.next
	last.next = 0
	code := s.post.run()
	last.next = next
	if code != 0 && s.ringAgain(code) {
		return Posted
	}
	return Outcome(code)
}

// UseDoorbellCommand is for rxe and siw. Their libraries fill the queue and then
// announce that with a write, which the kernel refuses once the process has changed its
// credentials; see EventChannel. Post then repeats the announcement as an ioctl.
func (s *Sender) UseDoorbellCommand() {
	s.ring = preparedCall{ibv.postByCommand, [3]uintptr{s.post.args[0], 0, addressOf(&s.refused)}}
}

func (s *Sender) ringAgain(code int32) bool {
	wasForbidden := code == int32(syscall.EACCES) || code == -1 // siw passes on write's result
	return wasForbidden && s.refused == 0 && s.ring.function != 0 && s.ring.run() == 0
}

// Taken returns how many requests a Post that failed is known to have posted.
func (s *Sender) Taken() int {
	for i := range s.Batch {
		if addressOf(&s.Batch[i]) == s.refused {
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
	SGEs    []SGE // for the next Post
}

// NewReceiver prepares to post to the queue pair.
func (qp *QP) NewReceiver(pins *runtime.Pinner, maxSGE int) *Receiver {
	return newReceiver(pins, qp.context.postReceive, HandleOf(qp), maxSGE)
}

// NewReceiver prepares to post to the queue.
func (s *SRQ) NewReceiver(pins *runtime.Pinner, maxSGE int) *Receiver {
	return newReceiver(pins, s.context.postSRQ, HandleOf(s), maxSGE)
}

func newReceiver(pins *runtime.Pinner, post function, queue Handle, maxSGE int) *Receiver {
	r := &Receiver{SGEs: make([]SGE, maxSGE)}
	pins.Pin(r)
	pins.Pin(&r.SGEs[0])
	r.wr.sges = addressOf(&r.SGEs[0])
	r.post = preparedCall{post, [3]uintptr{uintptr(queue), addressOf(&r.wr), addressOf(&r.refused)}}
	return r
}

// Post posts a Receive into the first sgeCount of the SGEs.
func (r *Receiver) Post(id uint64, sgeCount int) Outcome {
	r.wr.id, r.wr.sgeCount = id, int32(sgeCount)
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
