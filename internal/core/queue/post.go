package queue

import (
	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/internal/core/memory"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// The three posts have one shape: a few tests that pass only what admit would, which has all the
// rules and the errors; the filling of the next slot; and a call of the provider. They are written
// out, because each shared step would add a call to every request.

// Send posts a Send.
func (p *Pair) Send(context any, sges []nd.SGE, flags nd.OpFlags) error {
	if p == nil {
		return errMissing(wv.OpSend)
	}
	p.mu.Lock()
	w, usual := &p.sends, &p.usual[wv.OpSend]
	if used := w.next - w.oldest(); used >= w.depth || flags&usual.otherFlags != 0 || len(sges) >= usual.tooManySge {
		if err := p.admit(wv.OpSend, len(sges), lengthOf(sges), flags); err != nil {
			p.mu.Unlock()
			return err
		}
	}
	r := w.At(w.next)
	r.Op, r.RequestType, r.Flags, r.RequestContext = wv.OpSend, nd.RequestTypeSend, flags, context
	if flags&nd.OpInline != 0 {
		if p.copyInline(r, sges) > p.config.InlineSize {
			return p.refuseLength(r)
		}
	} else if r.Length = r.SetSGEs(sges); r.Length > p.config.MaxTransferLength {
		return p.refuseLength(r)
	}
	if w.next++; flags&nd.OpDefer == 0 && p.flows {
		w.Posted = w.next
		p.device.PostSend()
	} else {
		p.hold(flags)
	}
	p.mu.Unlock()
	return nil
}

// Access posts a request for the peer's memory. Operands is nil unless op has any.
func (p *Pair) Access(op wv.Opcode, context any, sges []nd.SGE, flags nd.OpFlags, address uint64, token nd.RemoteToken, operands *wv.Operands) error {
	if p == nil {
		return errMissing(op)
	}
	p.mu.Lock()
	w, usual := &p.sends, &p.usual[op%wv.Opcodes]
	if used := w.next - w.oldest(); used >= w.depth || flags&usual.otherFlags != 0 || len(sges) >= usual.tooManySge {
		if err := p.admit(op, len(sges), lengthOf(sges), flags); err != nil {
			p.mu.Unlock()
			return err
		}
	}
	r := w.At(w.next)
	r.Op, r.RequestType, r.Flags, r.RequestContext = op, usual.resultType, flags, context
	r.RemoteAddress, r.RemoteKey = address, memory.Key(token)
	if operands != nil {
		r.Value, r.Compare = operands.Value, operands.Compare
	}
	if flags&nd.OpInline != 0 {
		if p.copyInline(r, sges) > p.config.InlineSize {
			return p.refuseLength(r)
		}
	} else if r.Length = r.SetSGEs(sges); r.Length > p.config.MaxTransferLength {
		return p.refuseLength(r)
	}
	if w.next++; flags&nd.OpDefer == 0 && p.flows {
		w.Posted = w.next
		p.device.PostSend()
	} else {
		p.hold(flags)
	}
	p.mu.Unlock()
	return nil
}

// refuseLength ends a post whose request has turned out too long as its slot was filled.
// It takes over the lock.
func (p *Pair) refuseLength(r *wv.Request) error {
	defer p.mu.Unlock()
	r.RequestContext = nil
	if r.Op == wv.OpReceive {
		return p.admitReceive(len(r.SGList), r.Length)
	}
	return p.admit(r.Op, len(r.SGList), r.Length, r.Flags)
}

// copyInline gathers a request's bytes in the next slot's inline room, as far as they fit,
// and makes those its only SGE. It returns the length of all.
func (p *Pair) copyInline(r *wv.Request, sges []nd.SGE) int {
	size := p.config.InlineSize
	room := p.inlineRoom[p.sends.Index(p.sends.next)*size:][:size]
	r.Length = 0
	for i := range sges {
		at := r.Length
		r.Length += len(sges[i].Buffer)
		if uint(at) < uint(len(room)) {
			copy(room[at:], sges[i].Buffer)
		}
	}
	r.SGList = r.SGList[:1]
	r.SGList[0] = wv.SGE{Address: cpu.Address(room), Length: uint32(r.Length)}
	return r.Length
}

// Receive posts a Receive.
func (p *Pair) Receive(context any, sges []nd.SGE) error {
	if p == nil {
		return errMissing(wv.OpReceive)
	}
	p.mu.Lock()
	w := &p.receives
	if used := w.next - w.oldest(); len(sges) >= p.usual[wv.OpReceive].tooManySge || used >= w.depth {
		if err := p.admitReceive(len(sges), lengthOf(sges)); err != nil {
			p.mu.Unlock()
			return err
		}
	}
	r := w.At(w.next)
	r.RequestContext = context
	if r.Length = r.SetSGEs(sges); r.Length > p.config.MaxTransferLength {
		return p.refuseLength(r)
	}
	w.next++
	if p.takesReceives {
		if w.Posted = w.next; !w.SkipPostReceive {
			p.device.PostReceive()
		}
	} else if p.state == drained {
		p.cancelOutstanding()
	}
	p.mu.Unlock()
	return nil
}

// hold keeps the initiator request just posted from the provider: until its chain is
// released or the connection is established, or else until it is canceled.
func (p *Pair) hold(flags nd.OpFlags) {
	switch {
	case p.state == drained:
		p.cancelOutstanding()
	case flags&nd.OpDefer == 0:
		p.releaseHeld()
	case !p.sends.chained || !p.receives.chained:
		p.announceChain()
	}
}

// releaseHeld gives the provider the held requests, if the connection is ready for them.
// It stops after one that is malformed.
func (p *Pair) releaseHeld() {
	w := &p.sends
	end := w.next
	if p.windows.malformed != nil {
		end = p.windows.malformedAt + 1
	}
	if p.state == connected && end != w.Posted {
		w.Posted = end
		p.device.PostSend()
	}
}
