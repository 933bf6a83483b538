package qp

import (
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/core/memory"
	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// Bind posts a request that opens buffer, a part of region, to this queue pair's peer. The
// window has its new token as soon as Bind returns, and any later request may carry that token
// to the peer. The region needs no remote rights, but OpAllowWrite needs MRAllowLocalWrite. If
// the window is already bound, the request completes with [nd.InvalidDeviceRequest].
//
// The queue pair must be connected, so the token cannot travel in private data.
//
// It takes OpAllowRead, OpAllowWrite, OpSilentSuccess, OpReadFence and OpDefer.
func (q *QueuePair) Bind(requestContext any, region *mr.MemoryRegion, window *mr.MemoryWindow, buffer []byte, flags nd.OpFlags) error {
	if q.isMissing() {
		return fault.Missing("Bind", "queue pair")
	}
	p, r, w := q.inner(), (*memory.Region)(region), (*memory.Window)(window)
	switch {
	case r == nil || r.Adapter() != p.Adapter():
		return q.refuseForeign(wv.OpBind, nd.InvalidParameter2, "region")
	case w == nil || w.Adapter() != p.Adapter():
		return q.refuseForeign(wv.OpBind, nd.InvalidParameter3, "window")
	}
	return p.Bind(requestContext, r, w, buffer, flags)
}

// Invalidate posts a request that ends a window's grant. Any later access by the peer ends the
// connection. The window may be bound again at once. If it is not bound to this queue pair,
// the request completes with [nd.InvalidDeviceRequest].
//
// It takes OpSilentSuccess, OpReadFence and OpDefer.
func (q *QueuePair) Invalidate(requestContext any, window *mr.MemoryWindow, flags nd.OpFlags) error {
	if q.isMissing() {
		return fault.Missing("Invalidate", "queue pair")
	}
	p, w := q.inner(), (*memory.Window)(window)
	if w == nil || w.Adapter() != p.Adapter() {
		return q.refuseForeign(wv.OpInvalidate, nd.InvalidParameter2, "window")
	}
	return p.Invalidate(requestContext, w, flags)
}

func (q *QueuePair) refuseForeign(op wv.Opcode, status nd.Status, object string) error {
	return q.inner().Refuse(op, fault.Foreign(status, "the "+object))
}
