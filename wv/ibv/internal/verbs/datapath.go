//go:build linux

package verbs

// The types here post and poll with one call into C and no allocation. Each
// holds the arrays that C reads and fills, linked ahead of time, and serves one
// goroutine at a time. Their constructors are not inlined, which keeps those
// arrays off a stack that could move.

// A Sender posts batches of work requests to a send queue.
type Sender struct {
	Batch   []SendSlot // each as its last use left it
	post    preparedCall
	refused uintptr
}

// A SendSlot is a work request with room for its SGEs.
type SendSlot struct {
	SendWR
	SGEs []SGE
}

// NewSender prepares for batches of up to size requests.
//
//go:noinline
func (qp *QP) NewSender(size, maxSGE int) *Sender {
	s, sges := &Sender{Batch: make([]SendSlot, size)}, make([]SGE, size*maxSGE)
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
	return Outcome(code)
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
func (qp *QP) NewReceiver(maxSGE int) *Receiver {
	return newReceiver(qp.context.postReceive, HandleOf(qp), maxSGE)
}

// NewReceiver prepares to post to the queue.
func (s *SRQ) NewReceiver(maxSGE int) *Receiver {
	return newReceiver(s.context.postSRQ, HandleOf(s), maxSGE)
}

//go:noinline
func newReceiver(post function, queue Handle, maxSGE int) *Receiver {
	r := &Receiver{SGEs: make([]SGE, maxSGE)}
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
//
//go:noinline
func (cq *CQ) NewPoller() *Poller {
	p := new(Poller)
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
//
//go:noinline
func (cq *CQ) NewEventTaker() *EventTaker {
	t := new(EventTaker)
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
