package queue

import (
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/core/memory"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// extensions is what a pair needs for the requests that ND2 lacks.
type extensions struct {
	noAtomics, noImmediate error         // why they are refused, or nil
	operands               []wv.Operands // by slot
}

var (
	errNoAtomics   = fault.New(nd.NotSupported, "the adapter lacks AdapterAtomics; have the peer's program do it, on a Send")
	errNoImmediate = fault.New(nd.NotSupported, "the adapter lacks AdapterWriteWithImmediate; post a Write and then a Send")
)

func (e *extensions) initExtensions(flags nd.AdapterFlags, depth int) {
	if flags&nd.AdapterAtomics == 0 {
		e.noAtomics = errNoAtomics
	} else {
		e.operands = make([]wv.Operands, depth)
	}
	if flags&nd.AdapterWriteWithImmediate == 0 {
		e.noImmediate = errNoImmediate
	}
}

func (e *extensions) askPeer(device wv.QueuePair) {
	if limited, ok := device.(wv.PeerLimited); ok {
		if err := limited.PeerLacksExtensions(); err != nil {
			e.noAtomics, e.noImmediate = err, err
		}
	}
}

// Atomic posts a FetchAndAdd or a CompareAndSwap.
func (p *Pair) Atomic(op wv.Opcode, context any, sges []nd.SGE, flags nd.OpFlags, address uint64, token nd.RemoteToken, operands wv.Operands) error {
	if p == nil || p.adapter == nil {
		return errMissing(op)
	}
	p.mu.Lock()
	var err error
	switch {
	case p.noAtomics != nil:
		err = p.refuse(op, p.noAtomics)
	case len(sges) != 1 || len(sges[0].Buffer) != wv.AtomicSize:
		err = p.refuse(op, fault.New(nd.InvalidBufferSize,
			"the old value needs one SGE of %d bytes, and there are %d with %d bytes in all", wv.AtomicSize, len(sges), lengthOf(sges)))
	case address%wv.AtomicSize != 0:
		err = p.refuse(op, fault.New(nd.InvalidParameter4, "the remote address %#x is not aligned to %d bytes", address, wv.AtomicSize))
	case p.state != connected || p.sends.credits.free == 0 || p.readLimit == 0 || flags&^commonFlags != 0:
		err = p.admit(op, 1, wv.AtomicSize, flags)
	}
	if err == nil {
		s := p.sends.tail
		s.copySGEs(sges)
		p.operands[s.Slot] = operands
		p.pushRemote(s, op, context, flags, address, token)
		if p.mustHold(s) {
			p.hold(s)
		} else {
			p.device.PostSend(&s.Request, &s.Request)
		}
	}
	p.mu.Unlock()
	return err
}

// Operands implements wv.QueuePairOwner.
func (o *owner) Operands(r *wv.Request) wv.Operands { return o.operands[r.Slot] }

// WriteWithImmediate posts one.
func (p *Pair) WriteWithImmediate(context any, sges []nd.SGE, flags nd.OpFlags, address uint64, token nd.RemoteToken, immediate uint32) error {
	const op = wv.OpWriteWithImmediate
	if p == nil || p.adapter == nil {
		return errMissing(op)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.noImmediate != nil {
		return p.refuse(op, p.noImmediate)
	}
	if err := p.admit(op, len(sges), lengthOf(sges), flags); err != nil {
		return err
	}
	s := p.sends.tail
	if flags&nd.OpInline != 0 {
		s.copyInline(sges)
	} else {
		s.copySGEs(sges)
	}
	s.Immediate = immediate
	p.pushRemote(s, op, context, flags|wv.WithImmediate, address, token)
	p.hold(s)
	return nil
}

// pushRemote queues an admitted request, whose SGEs are in the slot at the tail.
func (p *Pair) pushRemote(s *slot, op wv.Opcode, context any, flags nd.OpFlags, address uint64, token nd.RemoteToken) {
	p.flagsUsed |= flags
	s.Op, s.Flags, s.RemoteAddress, s.RemoteKey = op, flags, address, memory.Key(token)
	s.Next, s.context = nil, context
	p.sends.push(s)
}

// retireImmediate makes the result of either end of a WriteWithImmediate. It must
// stay small enough to be inlined, or retire would keep its variables on the stack.
func (s *slot) retireImmediate(result *nd.Result, pairContext any) {
	*result = nd.Result{Status: s.Status, QueuePairContext: pairContext, RequestContext: s.context}
	if s.Op != wv.OpReceive {
		result.RequestType = nd.RequestTypeWrite
	} else if s.Status == nd.Success {
		result.RequestType, result.BytesTransferred, result.Immediate = nd.RequestTypeReceiveImmediate, s.Length, s.Immediate
	}
	s.Flags = 0 // the post of a Receive leaves them alone
}
