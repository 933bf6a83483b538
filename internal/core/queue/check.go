package queue

import (
	"cmp"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

const commonFlags = nd.OpSilentSuccess | nd.OpReadFence | nd.OpDefer

// flagRules has the flags that each kind of request takes, and the status for any other.
var flagRules = [wv.Opcodes]struct {
	allowed nd.OpFlags
	status  nd.Status
}{
	wv.OpSend:       {commonFlags | nd.OpInline | nd.OpSendAndSolicitEvent, nd.InvalidParameter4},
	wv.OpWrite:      {commonFlags | nd.OpInline, nd.InvalidParameter6},
	wv.OpRead:       {commonFlags, nd.InvalidParameter6},
	wv.OpBind:       {commonFlags | nd.OpAllowRead | nd.OpAllowWrite, nd.InvalidParameter6},
	wv.OpInvalidate: {commonFlags, nd.InvalidParameter3},

	wv.OpFetchAndAdd:        {commonFlags, nd.InvalidParameter7},
	wv.OpCompareAndSwap:     {commonFlags, nd.InvalidParameter8},
	wv.OpWriteWithImmediate: {commonFlags | nd.OpInline | nd.OpSendAndSolicitEvent, nd.InvalidParameter7},
}

// A usualRequest bounds the requests of one kind that admit is sure to take, if the queue
// has room and they are not too long. The zero value bounds none.
type usualRequest struct {
	otherFlags nd.OpFlags
	resultType nd.RequestType
	tooManySge int
}

// updateRules brings flows and usual up to date with the pair's state and its sampling.
func (p *Pair) updateRules() {
	p.flows = p.state == connected && p.windows.malformed == nil
	for op := range wv.Opcode(wv.Opcodes) {
		p.usual[op] = usualRequest{resultType: op.ResultType()}
		maxSge := p.config.MaxInitiatorSge
		if op == wv.OpRead {
			maxSge = min(maxSge, p.config.MaxReadSge)
		}
		if p.flows && p.progress.isSampled && op.MovesData() && p.checkSupport(op) == nil && (p.readLimit > 0 || !op.Fetches()) {
			p.usual[op].otherFlags, p.usual[op].tooManySge = ^flagRules[op].allowed, maxSge+1
		}
	}
	if p.state < stopping && p.progress.isSampled {
		p.usual[wv.OpReceive].tooManySge = p.config.MaxReceiveSge + 1
	}
}

var (
	errNoAtomics   = fault.New(nd.NotSupported, "the adapter lacks AdapterAtomics; have the peer's program do it, on a Send")
	errNoImmediate = fault.New(nd.NotSupported, "the adapter lacks AdapterWriteWithImmediate; post a Write and then a Send")
)

func (p *Pair) checkSupport(op wv.Opcode) error {
	switch features := p.adapter.Info.AdapterFlags; {
	case op.IsAtomic() && features&nd.AdapterAtomics == 0:
		return errNoAtomics
	case op == wv.OpWriteWithImmediate && features&nd.AdapterWriteWithImmediate == 0:
		return errNoImmediate
	}
	return nil
}

func checkFlags(op wv.Opcode, flags nd.OpFlags) error {
	if rule := flagRules[op]; flags&^rule.allowed != 0 {
		return fault.New(rule.status, "%v is not among the flags that it takes, %v", flags&^rule.allowed, rule.allowed)
	}
	return nil
}

func lengthOf(sges []nd.SGE) (length int) {
	for i := range sges {
		length += len(sges[i].Buffer)
	}
	return length
}

// check returns what is wrong with the arguments of an initiator request, or nil.
func (c *PairConfig) check(op wv.Opcode, count, length int, flags nd.OpFlags) error {
	err := checkFlags(op, flags)
	switch {
	case err != nil:
		return err
	case flags&nd.OpInline != 0 && length > c.InlineSize:
		return fault.New(nd.BufferOverflow,
			"%d inline bytes are more than the queue pair's InlineDataSize of %d; raise that, or drop OpInline", length, c.InlineSize)
	case flags&nd.OpInline != 0,
		count <= c.MaxInitiatorSge && length <= c.MaxTransferLength && (op != wv.OpRead || count <= c.MaxReadSge):
		return nil
	case op == wv.OpRead && c.MaxReadSge < c.MaxInitiatorSge:
		return errOversize(count, length, "adapter's MaxReadSge", c.MaxReadSge, c.MaxTransferLength)
	}
	return errOversize(count, length, "queue pair's MaxInitiatorRequestSge", c.MaxInitiatorSge, c.MaxTransferLength)
}

// errOversize explains why a request of count SGEs and length bytes is refused,
// given that it breaks one of the two limits.
func errOversize(count, length int, sgeLimitName string, maxSge, maxLength int) error {
	if count > maxSge {
		return fault.New(nd.DataOverrun, "%d SGEs are more than the %s of %d; merge buffers, or split the request", count, sgeLimitName, maxSge)
	}
	return fault.New(nd.BufferOverflow,
		"%d bytes are more than the adapter's MaxTransferLength of %d; split the request", length, maxLength)
}

// admit decides whether the pair takes a request. The lock is held.
func (p *Pair) admit(op wv.Opcode, count, length int, flags nd.OpFlags) error {
	if p.adapter == nil {
		return errMissing(op)
	}
	if op == wv.OpReceive {
		return p.admitReceive(count, length)
	}
	if err := cmp.Or(p.checkSupport(op), p.config.check(op, count, length, flags)); err != nil {
		return p.refuse(op, err)
	}
	if p.sends.isFull() {
		p.collectSilent()
	}
	switch {
	case p.refusal != nil:
		return p.refuse(op, p.refusal)
	case p.state < establishing:
		return p.refuse(op, fault.New(nd.ConnectionInvalid,
			"the queue pair is not connected; only Receive may come before Accept or CompleteConnect"))
	case op.Fetches() && p.readLimit == 0 && p.state < stopping:
		return p.refuse(op, fault.New(nd.InvalidDeviceRequest,
			"the connection's outbound read limit is 0; set OutboundReadLimit here and InboundReadLimit at the peer"))
	case p.sends.isFull():
		return p.full.explain(op, &p.sends)
	}
	p.notePost(&p.progress.sends)
	return nil
}

// refuseAtomic refuses an atomic that has no word to work on, at either end.
func (p *Pair) refuseAtomic(op wv.Opcode, sges []nd.SGE, address uint64) error {
	switch {
	case p == nil || p.adapter == nil:
		return errMissing(op)
	case p.checkSupport(op) != nil:
		return p.Refuse(op, p.checkSupport(op))
	case len(sges) != 1 || len(sges[0].Buffer) != wv.AtomicSize:
		return p.Refuse(op, fault.New(nd.InvalidBufferSize,
			"the old value needs one SGE of %d bytes, and there are %d with %d bytes in all", wv.AtomicSize, len(sges), lengthOf(sges)))
	}
	return p.Refuse(op, fault.New(nd.InvalidParameter4, "the remote address %#x is not aligned to %d bytes", address, wv.AtomicSize))
}

func (p *Pair) admitReceive(count, length int) error {
	switch c := &p.config; {
	case c.SRQ != nil:
		return p.refuse(wv.OpReceive, fault.New(nd.InvalidDeviceRequest,
			"the queue pair uses a shared receive queue; post the Receive there"))
	case count > c.MaxReceiveSge || length > c.MaxTransferLength:
		return p.refuse(wv.OpReceive, errOversize(count, length, "queue pair's MaxReceiveRequestSge", c.MaxReceiveSge, c.MaxTransferLength))
	case p.refusal != nil:
		return p.refuse(wv.OpReceive, p.refusal)
	case p.receives.isFull():
		p.releaseHeld()
		return p.full.explain(wv.OpReceive, &p.receives)
	}
	p.notePost(&p.progress.receives)
	return nil
}

// Refuse releases the deferred chain, as every refused post does, and returns
// err as the error of op.
func (p *Pair) Refuse(op wv.Opcode, err error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.refuse(op, err)
}

func (p *Pair) refuse(op wv.Opcode, err error) error {
	p.releaseHeld()
	return named(op, err)
}

func named(op wv.Opcode, err error) error { return fault.In(op.String(), err) }

// errMissing refuses a post to a nil or zero pair. A zero one has no room, so
// the data path need not look for it.
func errMissing(op wv.Opcode) error { return named(op, fault.Missing("", "queue pair")) }
