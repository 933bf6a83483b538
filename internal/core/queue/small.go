package queue

import (
	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// The posts that programs make by the million each have a function that does
// only the usual case, and leaves every other to Transfer or Receive. The one
// buffer that they take is not empty.

// SendInline posts an inline Send without OpDefer or a fence.
func (p *Pair) SendInline(context any, data []byte, flags nd.OpFlags) error {
	p.mu.Lock()
	if p.state != connected || p.sends.room == 0 || p.malformed != nil || p.first != nil {
		return p.sendSlowly(context, data, flags)
	}
	if p.express != nil && p.express.SendAhead(data, flags) {
		s := p.sends.take()
		s.begin(wv.OpSend, context, len(data), flags)
		p.express.SentAhead(&s.Request)
	} else {
		s := p.sends.take()
		s.begin(wv.OpSend, context, len(data), flags)
		cpu.CopySmall(p.inlineStore(s), data)
		p.device.PostSend(&s.Request, &s.Request)
	}
	p.mu.Unlock()
	return nil
}

// DeferInline is SendInline with OpDefer.
func (p *Pair) DeferInline(context any, data []byte, flags nd.OpFlags) error {
	p.mu.Lock()
	if p.first == nil || p.sends.room == 0 || p.malformed != nil || !p.sends.deferred || !p.receives.deferred {
		return p.sendSlowly(context, data, flags)
	}
	s := p.sends.take()
	s.Op, s.kind, s.Length, s.Flags = wv.OpSend, wv.OpSend, len(data), flags
	s.Next, s.context, p.last.Next, p.last = nil, context, &s.Request, &s.Request
	cpu.CopySmall(p.inlineStore(s), data)
	p.mu.Unlock()
	return nil
}

// sendSlowly is called with the lock, and releases it.
func (p *Pair) sendSlowly(context any, data []byte, flags nd.OpFlags) error {
	p.mu.Unlock()
	return p.Transfer(wv.OpSend, context, []nd.SGE{{Buffer: data}}, len(data), flags, 0, 0)
}

// inlineStore makes the slot's own bytes its only SGE, and returns them.
func (p *Pair) inlineStore(s *slot) []byte {
	at := int(s.Slot) * p.config.InlineSize
	store := p.inline[at : at+s.Length : at+s.Length]
	s.SGEs = s.SGEs[:1]
	s.SGEs[0] = nd.SGE{Buffer: store}
	return store
}

// ReceiveOne posts a Receive.
func (p *Pair) ReceiveOne(context any, sge *nd.SGE) error {
	p.mu.Lock()
	if p.state >= stopping || p.receives.room == 0 {
		p.mu.Unlock()
		return p.Receive(context, []nd.SGE{*sge}, len(sge.Buffer))
	}
	s := p.receives.take()
	s.Length = len(sge.Buffer) // its Op and Flags stay 0, which is OpReceive
	s.useSGE(sge)
	s.Next, s.context = nil, context
	if box := p.inbox; box != nil && box.Head != nil { // so the provider is not waiting for one
		box.Push(&s.Request, &s.Request)
	} else {
		p.device.PostReceive(&s.Request)
	}
	p.mu.Unlock()
	return nil
}
