package queue

import (
	"github.com/netdirect-go/netdirect/internal/core/memory"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// Transfer posts a Send, Read or Write.
func (p *Pair) Transfer(op wv.Opcode, context any, sges []nd.SGE, flags nd.OpFlags, address uint64, token nd.RemoteToken) error {
	if p == nil {
		return errMissing(op)
	}
	p.mu.Lock()
	// Admit is called only if it might refuse. Sizes are checked as the slot is filled.
	if p.state != connected || p.sends.credits.free == 0 || op == wv.OpRead || flags&^flagRules[op%opcodes].allowed != 0 {
		if err := p.admit(op, len(sges), lengthOf(sges), flags); err != nil {
			p.mu.Unlock()
			return err
		}
	}
	p.flagsUsed |= flags
	s := p.sends.tail
	s.Op, s.Flags, s.RemoteAddress, s.RemoteKey = op, flags, address, memory.Key(token)
	s.Next, s.context = nil, context
	var excess int
	switch {
	case flags&nd.OpInline != 0:
		excess = s.copyInline(sges[:len(sges):len(sges)]) - len(s.inline)
	case len(sges) <= cap(s.SGList):
		excess = s.copySGEs(sges) - p.config.MaxTransferLength
	default:
		excess, s.Length = 1, lengthOf(sges)
	}
	if excess > 0 {
		s.context = nil
		err := p.admit(s.Op, len(sges), s.Length, s.Flags)
		p.mu.Unlock()
		return err
	}
	p.sends.push(s)
	if p.mustHold(s) {
		p.hold(s)
	} else {
		p.device.PostSend(&s.Request, &s.Request)
	}
	p.mu.Unlock()
	return nil
}

// Receive posts a Receive.
func (p *Pair) Receive(context any, sges []nd.SGE) error {
	if p == nil {
		return errMissing(wv.OpReceive)
	}
	p.mu.Lock()
	s := p.receives.tail
	if p.state >= stopping || p.receives.credits.free == 0 || len(sges) > cap(s.SGList) {
		if err := p.admitReceive(len(sges), lengthOf(sges)); err != nil {
			p.mu.Unlock()
			return err
		}
	}
	s.Next, s.context = nil, context
	if s.copySGEs(sges) > p.config.MaxTransferLength {
		s.context = nil
		err := p.admitReceive(len(s.SGList), s.Length)
		p.mu.Unlock()
		return err
	}
	p.receives.push(s)
	if p.state < stopping {
		p.device.PostReceive(&s.Request)
	} else if p.state == drained {
		p.cancelOutstanding()
	}
	p.mu.Unlock()
	return nil
}

// Bind posts the binding of window to buffer, a part of region.
func (p *Pair) Bind(context any, region *memory.Region, window *memory.Window, buffer []byte, flags nd.OpFlags) error {
	isLate := window.HasLateKeys()
	if isLate {
		flags &^= nd.OpDefer
	}
	var binding *memory.Binding
	err := p.postWindow(wv.OpBind, context, flags, func() (_ *memory.Binding, err error) {
		if isLate {
			err = p.stopHolding()
		}
		if err == nil {
			binding, err = window.Bind(&p.bindings, region, buffer, flags&(nd.OpAllowRead|nd.OpAllowWrite))
		}
		return binding, err
	})
	if isLate && binding != nil {
		window.TakeLateKey(binding)
	}
	return err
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
	if err := p.admit(op, 0, 0, flags); err != nil {
		return err
	}
	binding, err := prepare()
	if err != nil && nd.StatusOf(err) != nd.InvalidDeviceRequest {
		return p.refuse(op, err)
	}
	s := p.sends.tail
	p.sends.push(s)
	s.Op, s.Length, s.Flags, s.SGList = op, 0, flags, s.SGList[:0]
	s.Next, s.context, s.windowOp = nil, context, op
	p.sends.unsettled++
	p.flagsUsed |= flags
	if err == nil {
		s.binding, s.Window = binding, binding.Device()
	} else {
		s.Op, s.Flags = wv.OpNop, 0
		if p.malformed == nil && p.state < stopping {
			p.malformed = named(op, err)
			p.link(s)
		}
	}
	p.hold(s)
	return nil
}

// mustHold reports whether s cannot go to the provider at once and alone.
func (p *Pair) mustHold(s *slot) bool {
	return s.Flags&nd.OpDefer != 0 || p.first != nil || p.state != connected || p.malformed != nil
}

// hold adds s to the chain, and posts that unless s is deferred.
func (p *Pair) hold(s *slot) {
	switch {
	case p.state < stopping && p.malformed == nil:
		p.link(s)
		if s.Flags&nd.OpDefer == 0 {
			p.postChain()
		} else if !p.sends.chained || !p.receives.chained {
			p.announceChain()
		}
	case p.state == drained:
		p.cancelOutstanding()
	default:
		p.postChain() // s stays behind, until the drain cancels it
	}
}

func (p *Pair) link(s *slot) {
	if p.first == nil {
		p.first = &s.Request
	} else {
		p.last.Next = &s.Request
	}
	p.last = &s.Request
}

// postChain gives the provider the chain, if the connection is ready for it.
func (p *Pair) postChain() {
	if first := p.first; first != nil && p.state == connected {
		p.first = nil
		p.device.PostSend(first, p.last)
	}
}
