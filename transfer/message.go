package transfer

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
)

// MaxMessageSize is the most bytes that [Peer.Send] takes.
const MaxMessageSize = 1 << 20

const (
	// messageWindow bounds the cost of one peer's messages that the program has not received.
	messageWindow = 4 << 20
	// inboxLimit stops all credit once the inbox holds so much. It bounds the messages of peers
	// that have left, too.
	inboxLimit = 64 << 20
)

// costOf returns the credit that a message uses. It adds an overhead, so that empty ones are bounded too.
func costOf(size int) uint64 { return uint64(size) + 128 }

// A Message is what a peer has sent. Data is the receiver's to keep.
type Message struct {
	From *Peer
	Data []byte
}

// Send delivers data to the peer's [Engine.Receive], once, and in the order of the calls. It returns
// nil when the peer's engine has the message. It waits while 4 MiB of this side's messages lie there unreceived.
//
// A Send that fails while it waits like that, or for a rail, delivers nothing. After any other
// failure the message may still arrive, in its turn. If the peer restarts meanwhile, the error is [ErrStale].
func (p *Peer) Send(ctx context.Context, data []byte) error {
	const op = "Send"
	if p.isMissing() {
		return fault.Missing(op, "peer")
	}
	if len(data) > MaxMessageSize {
		return fault.In(op, fault.New(nd.InvalidBufferSize,
			"the message has %d bytes, above the limit of %d; Write it to a segment instead", len(data), MaxMessageSize))
	}
	return fault.In(op, p.run(ctx, &call{data: data}, &p.outgoing.waiting))
}

// outgoing is the messages to a peer.
type outgoing struct {
	waiting queue // for credit, and not numbered yet
	stream
}

// A stream is the numbered messages of one session.
type stream struct {
	unacknowledged fifo[*call]
	acknowledged   uint64
	next, offset   int // the index among the unacknowledged of the one to send, and how much of it is sent
	// The costs of the messages that are numbered, of those that are acknowledged, and of all that may be sent.
	spent, delivered, credit uint64
}

func (s *stream) rewind() { s.next, s.offset = 0, 0 }

// hasFragment reports whether there is one to send, and numbers the next message if need be.
func (p *Peer) hasFragment() bool {
	o := &p.outgoing
	if c := o.waiting.first; c != nil && o.next == o.unacknowledged.len() && o.spent+costOf(len(c.data)) <= o.credit && len(p.unfenced()) == 0 {
		o.waiting.remove(c)
		o.unacknowledged.push(c)
		o.spent += costOf(len(c.data))
		c.isNumbered = true
		p.orderWithAccesses()
	}
	return o.next < o.unacknowledged.len()
}

func (s *stream) nextFragment() frame {
	data := s.unacknowledged.all()[s.next].data
	f := frame{header: header{Kind: frameFragment, Number: s.acknowledged + uint64(s.next), Subject: uint64(len(data)), Offset: uint32(s.offset)}}
	f.body = data[s.offset:min(len(data), s.offset+frameSize-headerSize)]
	if s.offset += len(f.body); s.offset == len(data) {
		s.next, s.offset = s.next+1, 0
	}
	return f
}

func (s *stream) acknowledge(received, credit uint64) error {
	if sent := s.acknowledged + uint64(s.unacknowledged.len()); received > sent {
		return errProtocol("it has received %d messages of %d", received, sent)
	}
	for ; s.acknowledged < received; s.acknowledged++ {
		c := s.unacknowledged.pop()
		s.delivered += costOf(len(c.data))
		c.finish()
		if s.next--; s.next < 0 {
			s.rewind()
		}
	}
	// This side keeps what is unacknowledged, so a faulty peer must not raise the window.
	s.credit = max(s.credit, min(credit, s.delivered+messageWindow))
	return nil
}

// incoming is the messages from a peer in one session.
type incoming struct {
	received                uint64
	partial                 []byte // what has come of the next message; the capacity is its full size
	spent, consumed, credit uint64 // the costs of those that have begun, that the program has, and that may come
}

// takeFragment ignores a fragment that is out of turn, since the peer repeats them after a link fails.
func (p *Peer) takeFragment(f frame) error {
	in := &p.incoming
	if f.Number != in.received || int(f.Offset) != len(in.partial) {
		return nil
	}
	if in.partial == nil {
		if f.Subject > MaxMessageSize || in.spent+costOf(int(f.Subject)) > in.credit {
			return errProtocol("a message of %d bytes exceeds its credit", f.Subject)
		}
		in.partial = make([]byte, 0, f.Subject)
		in.spent += costOf(int(f.Subject))
	}
	if len(f.body) > cap(in.partial)-len(in.partial) {
		return errProtocol("a message is longer than its %d bytes", cap(in.partial))
	}
	if in.partial = append(in.partial, f.body...); len(in.partial) == cap(in.partial) {
		p.orderWithAccesses()
		p.engine.inbox.put(delivery{Message{p, in.partial}, p.session})
		in.partial = nil
		in.received++
	}
	return nil
}

// raiseCredit returns the credit to tell the peer of. While the inbox is too full, the probes ask again.
func (p *Peer) raiseCredit() uint64 {
	if p.engine.inbox.cost.Load() < inboxLimit {
		p.incoming.credit = p.incoming.consumed + messageWindow
	}
	return p.incoming.credit
}

// An inbox holds an engine's messages until the program receives them.
type inbox struct {
	mu       sync.Mutex
	messages fifo[delivery]
	cost     atomic.Uint64
	arrived  chan struct{} // has a value while there may be a message and no receiver has been woken for it
}

type delivery struct {
	Message
	session sessionID
}

func (in *inbox) put(d delivery) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.messages.push(d)
	in.cost.Add(costOf(len(d.Data)))
	in.signal()
}

func (in *inbox) signal() {
	select {
	case in.arrived <- struct{}{}:
	default:
	}
}

func (in *inbox) take() (d delivery, ok bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if ok = in.messages.len() > 0; ok {
		d = in.messages.pop()
		in.cost.Add(-costOf(len(d.Data)))
	}
	if in.messages.len() > 0 {
		in.signal()
	}
	return d, ok
}

// Receive returns the next message from any peer. Several goroutines may wait, and each message goes to one.
func (e *Engine) Receive(ctx context.Context) (Message, error) {
	const op = "Receive"
	if e.isMissing() {
		return Message{}, fault.Missing(op, "engine")
	}
	for ctx.Err() == nil && e.open.Err() == nil {
		select {
		case <-e.inbox.arrived:
			if d, ok := e.inbox.take(); ok {
				d.From.consume(d)
				return d.Message, nil
			}
		case <-ctx.Done():
		case <-e.open.Done():
		}
	}
	if e.open.Err() != nil {
		return Message{}, fault.In(op, context.Cause(e.open))
	}
	return Message{}, fault.In(op, fault.Interrupted(ctx))
}

// consume gives the peer new credit, once that is enough for any message.
func (p *Peer) consume(d delivery) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if d.session != p.session {
		return
	}
	in := &p.incoming
	if in.consumed += costOf(len(d.Data)); len(p.links) > 0 && in.consumed+messageWindow-in.credit >= costOf(MaxMessageSize) {
		p.links[0].isAckDue = true
		p.links[0].transmit()
	}
}
