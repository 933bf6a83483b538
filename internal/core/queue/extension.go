package queue

import (
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/core/memory"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// TransferWith is Transfer for the requests that ND2 lacks, which have operands: the atomics
// and a Write with immediate data.
func (p *Pair) TransferWith(op wv.Opcode, context any, sges []nd.SGE, flags nd.OpFlags, address uint64, token nd.RemoteToken, operands wv.Operands) error {
	if p == nil {
		return errMissing(op)
	}
	p.mu.Lock()
	w := &p.sends
	usual, used := &p.usual[op%wv.Opcodes], w.next-w.oldest()
	if flags&usual.otherFlags != 0 || len(sges) >= usual.tooManySge || used >= w.depth || op.IsAtomic() && !isWord(sges, address) {
		if err := p.admitExtension(op, sges, flags, address); err != nil {
			p.mu.Unlock()
			return err
		}
	}
	r := w.At(w.next)
	r.Op, r.RequestType, r.RequestContext = op, usual.resultType, context
	r.Flags, r.RemoteAddress, r.RemoteKey, r.Operands = flags, address, memory.Key(token), operands
	if flags&nd.OpInline != 0 {
		if p.copyInline(r, sges) > p.config.InlineSize {
			return p.refuseLength(r)
		}
	} else if r.Length = r.SetSGEs(sges); r.Length > p.config.MaxTransferLength {
		return p.refuseLength(r)
	}
	w.next++
	if r.Flags&nd.OpDefer == 0 && p.flows {
		w.Posted = w.next
		p.device.PostSend()
	} else {
		p.hold(r)
	}
	p.mu.Unlock()
	return nil
}

func isWord(sges []nd.SGE, address uint64) bool {
	return len(sges) == 1 && len(sges[0].Buffer) == wv.AtomicSize && address%wv.AtomicSize == 0
}

func (p *Pair) admitExtension(op wv.Opcode, sges []nd.SGE, flags nd.OpFlags, address uint64) error {
	switch {
	case p.adapter == nil || p.checkSupport(op) != nil || !op.IsAtomic() || isWord(sges, address):
		return p.admit(op, len(sges), lengthOf(sges), flags)
	case isWord(sges, 0):
		return p.refuse(op, fault.New(nd.InvalidParameter4, "the remote address %#x is not aligned to %d bytes", address, wv.AtomicSize))
	}
	return p.refuse(op, fault.New(nd.InvalidBufferSize,
		"the old value needs one SGE of %d bytes, and there are %d with %d bytes in all", wv.AtomicSize, len(sges), lengthOf(sges)))
}
