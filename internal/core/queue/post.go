package queue

import (
	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/internal/core/memory"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// Send, Access, Atomic and Receive have one shape: a few tests, the filling of the next slot, and a
// call of the provider. The tests pass only what admit would, and nothing unless the provider takes
// requests at once; see updateRules. A request that fails them, or finds the lock taken, goes to post
// instead. The four are written out, because each shared step would add a call to every request.

// Send posts a Send.
func (p *Pair) Send(context any, sges []nd.SGE, flags nd.OpFlags) error {
	if p == nil {
		return errMissing(wv.OpSend)
	}
	if !p.mu.TryLock() {
		return p.post(unlocked, wv.OpSend, context, sges, flags, 0, 0, 0, 0)
	}
	w, usual := &p.sends, &p.usual[wv.OpSend]
	if w.isFull() || flags&usual.otherFlags != 0 || len(sges) >= usual.tooManySge {
		return p.post(locked, wv.OpSend, context, sges, flags, 0, 0, 0, 0)
	}
	r := w.At(w.next)
	r.Op, r.RequestType, r.Flags, r.RequestContext = wv.OpSend, nd.RequestTypeSend, flags, context
	if flags&nd.OpInline != 0 {
		return p.postInline(r, sges)
	}
	if r.Length = r.SetSGEs(sges); r.Length > p.config.MaxTransferLength {
		return p.refuseLength(r)
	}
	if w.next++; flags&nd.OpDefer == 0 {
		w.Posted = w.next
		p.device.PostSend()
	} else if !w.chained || !p.receives.chained {
		p.announceChain()
	}
	p.mu.Unlock()
	return nil
}

// Access posts a Read, or a Write with or without an immediate value.
func (p *Pair) Access(op wv.Opcode, context any, sges []nd.SGE, flags nd.OpFlags, address uint64, token nd.RemoteToken, immediate uint32) error {
	if p == nil {
		return errMissing(op)
	}
	if !p.mu.TryLock() {
		return p.post(unlocked, op, context, sges, flags, address, token, uint64(immediate), 0)
	}
	w, usual := &p.sends, &p.usual[op%wv.Opcodes]
	if w.isFull() || flags&usual.otherFlags != 0 || len(sges) >= usual.tooManySge {
		return p.post(locked, op, context, sges, flags, address, token, uint64(immediate), 0)
	}
	r := w.At(w.next)
	r.Op, r.RequestType, r.Flags, r.RequestContext = op, usual.resultType, flags, context
	r.RemoteAddress, r.RemoteKey, r.Value = address, memory.Key(token), uint64(immediate)
	if flags&nd.OpInline != 0 {
		return p.postInline(r, sges)
	}
	if r.Length = r.SetSGEs(sges); r.Length > p.config.MaxTransferLength {
		return p.refuseLength(r)
	}
	if w.next++; flags&nd.OpDefer == 0 {
		w.Posted = w.next
		p.device.PostSend()
	} else if !w.chained || !p.receives.chained {
		p.announceChain()
	}
	p.mu.Unlock()
	return nil
}

// Atomic posts a FetchAndAdd or a CompareAndSwap.
func (p *Pair) Atomic(op wv.Opcode, context any, sges []nd.SGE, flags nd.OpFlags, address uint64, token nd.RemoteToken, value, compare uint64) error {
	if p == nil || len(sges) != 1 || len(sges[0].Buffer) != wv.AtomicSize || address%wv.AtomicSize != 0 {
		return p.refuseAtomic(op, sges, address)
	}
	if !p.mu.TryLock() {
		return p.post(unlocked, op, context, sges, flags, address, token, value, compare)
	}
	w, usual := &p.sends, &p.usual[op%wv.Opcodes]
	if w.isFull() || flags&usual.otherFlags != 0 || len(sges) >= usual.tooManySge {
		return p.post(locked, op, context, sges, flags, address, token, value, compare)
	}
	r := w.At(w.next)
	r.Op, r.RequestType, r.Flags, r.RequestContext = op, usual.resultType, flags, context
	r.RemoteAddress, r.RemoteKey, r.Value, r.Compare = address, memory.Key(token), value, compare
	r.Length = r.SetSGEs(sges)
	if w.next++; flags&nd.OpDefer == 0 {
		w.Posted = w.next
		p.device.PostSend()
	} else if !w.chained || !p.receives.chained {
		p.announceChain()
	}
	p.mu.Unlock()
	return nil
}

// Receive posts a Receive.
func (p *Pair) Receive(context any, sges []nd.SGE) error {
	if p == nil {
		return errMissing(wv.OpReceive)
	}
	if !p.mu.TryLock() {
		return p.post(unlocked, wv.OpReceive, context, sges, 0, 0, 0, 0, 0)
	}
	w := &p.receives
	if w.isFull() || len(sges) >= p.usual[wv.OpReceive].tooManySge {
		return p.post(locked, wv.OpReceive, context, sges, 0, 0, 0, 0, 0)
	}
	r := w.At(w.next)
	r.RequestContext = context
	if r.Length = r.SetSGEs(sges); r.Length > p.config.MaxTransferLength {
		return p.refuseLength(r)
	}
	if w.next, w.Posted = w.next+1, w.next+1; !w.SkipPostReceive {
		p.device.PostReceive()
	}
	p.mu.Unlock()
	return nil
}

// A lockState says whether the caller holds the pair's lock, and hands it over.
type lockState bool

const locked, unlocked lockState = true, false

// post posts any request that moves data, in any state of the pair.
func (p *Pair) post(lock lockState, op wv.Opcode, context any, sges []nd.SGE, flags nd.OpFlags, address uint64, token nd.RemoteToken, value, compare uint64) error {
	if lock == unlocked {
		p.mu.Lock()
	}
	defer p.mu.Unlock()
	if err := p.admit(op, len(sges), lengthOf(sges), flags); err != nil {
		return err
	}
	w := &p.sends
	if op == wv.OpReceive {
		w = &p.receives
	}
	r := w.At(w.next)
	r.Op, r.RequestType, r.Flags, r.RequestContext = op, op.ResultType(), flags, context
	r.RemoteAddress, r.RemoteKey, r.Value, r.Compare = address, memory.Key(token), value, compare
	if flags&nd.OpInline != 0 {
		p.copyInline(r, sges)
	} else {
		r.Length = r.SetSGEs(sges)
	}
	switch w.next++; {
	case op != wv.OpReceive || p.state == drained:
		p.hold(flags)
	case p.state < stopping:
		if w.Posted = w.next; !w.SkipPostReceive {
			p.device.PostReceive()
		}
	}
	return nil
}

// postInline ends the usual post of an inline request. It takes over the lock.
func (p *Pair) postInline(r *wv.Request, sges []nd.SGE) error {
	if p.copyInline(r, sges) > p.config.InlineSize {
		return p.refuseLength(r)
	}
	w := &p.sends
	if w.next++; r.Flags&nd.OpDefer == 0 {
		w.Posted = w.next
		p.device.PostSend()
	} else if !w.chained || !p.receives.chained {
		p.announceChain()
	}
	p.mu.Unlock()
	return nil
}

// refuseLength ends a post whose request has turned out too long as its slot was filled.
// It takes over the lock.
func (p *Pair) refuseLength(r *wv.Request) error {
	defer p.mu.Unlock()
	r.RequestContext = nil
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
