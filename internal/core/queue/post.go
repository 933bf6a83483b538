package queue

import (
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/core/memory"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// Transfer posts a Send, Read or Write of length bytes, whose arguments are checked.
func (p *Pair) Transfer(op wv.Opcode, context any, sges []nd.SGE, length int, flags nd.OpFlags, address uint64, key wv.Key) error {
	p.mu.Lock()
	if p.state != connected || p.sends.room == 0 || op == wv.OpRead {
		if err := p.admit(&p.sends, op); err != nil {
			p.mu.Unlock()
			return err
		}
	}
	s := p.sends.take()
	s.begin(op, context, length, flags)
	s.RemoteAddress, s.RemoteKey = address, key
	switch {
	case length == 0:
	case flags&nd.OpInline != 0:
		gather(p.inlineStore(s), sges)
	case len(sges) == 1:
		s.useSGE(&sges[0])
	default:
		s.copySGEs(sges)
	}
	switch { // the two usual cases of submit, a frame sooner
	case flags&nd.OpDefer == 0 && p.first == nil && p.state == connected && p.malformed == nil:
		p.device.PostSend(&s.Request, &s.Request)
	case flags&nd.OpDefer != 0 && p.first != nil && p.malformed == nil && p.sends.deferred && p.receives.deferred:
		p.last.Next, p.last = &s.Request, &s.Request
	default:
		p.submit(s)
	}
	p.mu.Unlock()
	return nil
}

// Receive posts a Receive of up to length bytes, whose arguments are checked.
func (p *Pair) Receive(context any, sges []nd.SGE, length int) error {
	p.mu.Lock()
	if p.state >= stopping || p.receives.room == 0 {
		if err := p.admit(&p.receives, wv.OpReceive); err != nil {
			p.mu.Unlock()
			return err
		}
	}
	s := p.receives.take()
	s.begin(wv.OpReceive, context, length, 0)
	s.copySGEs(sges)
	if p.state < stopping {
		p.device.PostReceive(&s.Request)
	} else if p.state == drained {
		p.receives.cancelAll()
	}
	p.mu.Unlock()
	return nil
}

// Bind posts the binding of window to buffer, a part of region.
func (p *Pair) Bind(context any, region *memory.Region, window *memory.Window, buffer []byte, flags nd.OpFlags) error {
	return p.postWindow(wv.OpBind, context, flags, func() (*memory.Binding, error) {
		return window.Bind(&p.bindings, region, buffer, flags&(nd.OpAllowRead|nd.OpAllowWrite))
	})
}

// Invalidate posts the end of window's binding.
func (p *Pair) Invalidate(context any, window *memory.Window, flags nd.OpFlags) error {
	return p.postWindow(wv.OpInvalidate, context, flags, func() (*memory.Binding, error) {
		return window.Invalidate(&p.bindings)
	})
}

func (p *Pair) postWindow(op wv.Opcode, context any, flags nd.OpFlags, prepare func() (*memory.Binding, error)) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.admit(&p.sends, op); err != nil {
		return err
	}
	binding, err := prepare()
	malformed := nd.StatusOf(err) == nd.InvalidDeviceRequest
	if err != nil && !malformed {
		p.release()
		return named(op, err)
	}
	s := p.sends.take()
	s.begin(op, context, 0, flags)
	if malformed {
		s.Op, s.Flags = wv.OpNop, 0
	} else {
		s.binding, s.Window = binding, binding.Device()
	}
	if malformed && p.malformed == nil {
		p.chain(s)
		p.malformed, p.flaw = s, named(op, err)
	}
	p.submit(s)
	return nil
}

// Refuse releases the deferred chain, as every refused post does, and returns
// err as the error of op.
func (p *Pair) Refuse(op wv.Opcode, err error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.release()
	return named(op, err)
}

// admit decides whether r takes one more request. It may drop the lock for a while.
func (p *Pair) admit(r *ring, op wv.Opcode) error {
	if !r.hasRoom() && p.state == connected && op != wv.OpReceive {
		// Silent requests may have finished unseen.
		p.release()
		p.mu.Unlock()
		r.cq.device.Poll()
		p.mu.Lock()
	}
	var err error
	switch {
	case p.refusal != nil:
		err = named(op, p.refusal)
	case op != wv.OpReceive && p.state < establishing:
		err = named(op, fault.New(nd.ConnectionInvalid,
			"the queue pair is not connected; only Receive may come before Accept or CompleteConnect"))
	case op == wv.OpRead && p.readLimit == 0 && p.state < stopping:
		err = named(op, fault.New(nd.InvalidDeviceRequest,
			"the connection's outbound read limit is 0; set OutboundReadLimit here and InboundReadLimit at the peer"))
	case !r.hasRoom():
		err = r.full(op)
	default:
		return nil
	}
	p.release()
	return err
}

// submit passes on a filled slot of the initiator queue.
func (p *Pair) submit(s *slot) {
	switch {
	case p.state == drained:
		p.sends.cancelAll()
	case p.malformed != nil || p.state == stopping:
		p.release() // s stays behind, until the drain cancels it
	case s.Flags&nd.OpDefer != 0:
		p.chain(s)
		if !p.sends.deferred || !p.receives.deferred {
			p.announceChain()
		}
	case p.first == nil && p.state == connected:
		p.device.PostSend(&s.Request, &s.Request)
	default:
		p.chain(s)
		p.release()
	}
}

func (p *Pair) chain(s *slot) {
	if p.first == nil {
		p.first = &s.Request
	} else {
		p.last.Next = &s.Request
	}
	p.last = &s.Request
}

// release gives the provider the chain, if the connection is ready for it.
func (p *Pair) release() {
	if first := p.first; first != nil && p.state == connected {
		p.first = nil
		p.device.PostSend(first, p.last)
	}
}

// announceChain has the next poll of either completion queue release the chain.
func (p *Pair) announceChain() {
	for _, r := range [...]*ring{&p.sends, &p.receives} {
		if !r.deferred {
			r.deferred = true
			r.cq.addChain(chain{p, r})
		}
	}
}

// A chain is a pair that may hold deferred requests, as one of its completion
// queues knows it.
type chain struct {
	pair *Pair
	ring *ring
}

func (c chain) release() {
	c.pair.mu.Lock()
	c.ring.deferred = false
	c.pair.release()
	c.pair.mu.Unlock()
}
