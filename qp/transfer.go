package qp

import (
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/core/memory"
	"github.com/netdirect-go/netdirect/internal/core/queue"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// The flags that each kind of request takes.
const (
	commonFlags    = nd.OpSilentSuccess | nd.OpReadFence | nd.OpDefer
	writeFlags     = commonFlags | nd.OpInline
	sendFlags      = writeFlags | nd.OpSendAndSolicitEvent
	plainSendFlags = sendFlags &^ (nd.OpInline | nd.OpReadFence)
	bindFlags      = commonFlags | nd.OpAllowRead | nd.OpAllowWrite
)

// Send posts a message, gathered from sge, for the peer's oldest Receive. That
// must be posted in time and be large enough, or the connection ends.
//
// It takes OpSilentSuccess, OpReadFence, OpSendAndSolicitEvent, OpInline and OpDefer.
func (q *QueuePair) Send(requestContext any, sge []nd.SGE, flags nd.OpFlags) error {
	if p := q.inner(); flags&^plainSendFlags == nd.OpInline && isOneBuffer(sge, p.Config().InlineSize) {
		if flags&nd.OpDefer != 0 {
			return p.DeferInline(requestContext, sge[0].Buffer, flags)
		}
		return p.SendInline(requestContext, sge[0].Buffer, flags)
	}
	length := queue.Length(sge)
	if flags&^sendFlags != 0 {
		return q.refuseFlags(wv.OpSend, nd.InvalidParameter4, flags, sendFlags)
	}
	if !q.fits(len(sge), length, flags) {
		return q.refuseSize(wv.OpSend, len(sge), length, flags)
	}
	return q.inner().Transfer(wv.OpSend, requestContext, sge, length, flags, 0, 0)
}

// Receive posts buffers for one message of the peer. They must be registered
// with MRAllowLocalWrite. It may be called before the queue pair is connected.
func (q *QueuePair) Receive(requestContext any, sge []nd.SGE) error {
	p := q.inner()
	c := p.Config()
	if c.SRQ == nil && isOneBuffer(sge, c.MaxTransferLength) {
		return p.ReceiveOne(requestContext, &sge[0])
	}
	length := queue.Length(sge)
	if c.SRQ != nil {
		return p.Refuse(wv.OpReceive, fault.New(nd.InvalidDeviceRequest,
			"the queue pair uses a shared receive queue; post the Receive there"))
	}
	if len(sge) > c.MaxReceiveSge || length > c.MaxTransferLength {
		return p.Refuse(wv.OpReceive,
			queue.Oversize(len(sge), length, "queue pair's MaxReceiveRequestSge", c.MaxReceiveSge, c.MaxTransferLength))
	}
	return p.Receive(requestContext, sge, length)
}

// Write posts a copy from sge to the peer's memory at remoteAddress. The peer's
// program takes no part and gets no result; a later Send arrives after the data.
// As in Read, the address is the peer's mr.Address and never an offset, also for a window.
//
// It takes OpSilentSuccess, OpReadFence, OpInline and OpDefer.
func (q *QueuePair) Write(requestContext any, sge []nd.SGE, remoteAddress uint64, remoteToken nd.RemoteToken, flags nd.OpFlags) error {
	length := queue.Length(sge)
	if flags&^writeFlags != 0 {
		return q.refuseFlags(wv.OpWrite, nd.InvalidParameter6, flags, writeFlags)
	}
	if !q.fits(len(sge), length, flags) {
		return q.refuseSize(wv.OpWrite, len(sge), length, flags)
	}
	return q.inner().Transfer(wv.OpWrite, requestContext, sge, length, flags, remoteAddress, memory.Key(remoteToken))
}

// Read posts a copy from the peer's memory at remoteAddress to sge, which must
// be registered with MRAllowLocalWrite, and for iWARP cards with MRRDMAReadSink.
// The peer's program takes no part. Reads beyond the connection's outbound limit
// wait their turn. If that is 0, as with a zero cm.Params, the post fails with
// [nd.InvalidDeviceRequest]: set OutboundReadLimit here and InboundReadLimit there.
//
// It takes OpSilentSuccess, OpReadFence and OpDefer.
func (q *QueuePair) Read(requestContext any, sge []nd.SGE, remoteAddress uint64, remoteToken nd.RemoteToken, flags nd.OpFlags) error {
	length := queue.Length(sge)
	if flags&^commonFlags != 0 {
		return q.refuseFlags(wv.OpRead, nd.InvalidParameter6, flags, commonFlags)
	}
	if !q.fits(len(sge), length, flags) || len(sge) > q.inner().Config().MaxReadSge {
		return q.refuseSize(wv.OpRead, len(sge), length, flags)
	}
	return q.inner().Transfer(wv.OpRead, requestContext, sge, length, flags, remoteAddress, memory.Key(remoteToken))
}

// isOneBuffer reports whether sge is a single buffer of 1 to limit bytes.
func isOneBuffer(sge []nd.SGE, limit int) bool {
	return len(sge) == 1 && uint(len(sge[0].Buffer)-1) < uint(limit)
}

func (q *QueuePair) fits(count, length int, flags nd.OpFlags) bool {
	c := q.inner().Config()
	if flags&nd.OpInline != 0 {
		return length <= c.InlineSize
	}
	return count <= c.MaxInitiatorSge && length <= c.MaxTransferLength
}

func (q *QueuePair) refuseSize(op wv.Opcode, count, length int, flags nd.OpFlags) error {
	c := q.inner().Config()
	var err error
	switch {
	case flags&nd.OpInline != 0:
		err = fault.New(nd.BufferOverflow,
			"%d inline bytes are more than the queue pair's InlineDataSize of %d; raise that, or drop OpInline", length, c.InlineSize)
	case op == wv.OpRead && c.MaxReadSge < c.MaxInitiatorSge:
		err = queue.Oversize(count, length, "adapter's MaxReadSge", c.MaxReadSge, c.MaxTransferLength)
	default:
		err = queue.Oversize(count, length, "queue pair's MaxInitiatorRequestSge", c.MaxInitiatorSge, c.MaxTransferLength)
	}
	return q.inner().Refuse(op, err)
}

func (q *QueuePair) refuseFlags(op wv.Opcode, status nd.Status, flags, allowed nd.OpFlags) error {
	return q.inner().Refuse(op, fault.New(status, "%v is not among the flags that it takes, %v", flags&^allowed, allowed))
}
