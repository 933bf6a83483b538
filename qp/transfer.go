package qp

import (
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// Send posts a message, gathered from sge, for the peer's oldest Receive. That
// must be posted in time and be large enough, or the connection ends.
//
// It takes OpSilentSuccess, OpReadFence, OpSendAndSolicitEvent, OpInline and OpDefer.
func (q *QueuePair) Send(requestContext any, sge []nd.SGE, flags nd.OpFlags) error {
	return q.inner().Send(requestContext, sge, flags)
}

// Receive posts buffers for one message of the peer. They must be registered
// with MRAllowLocalWrite. It may be called before the queue pair is connected.
func (q *QueuePair) Receive(requestContext any, sge []nd.SGE) error {
	return q.inner().Receive(requestContext, sge)
}

// Write posts a copy from sge to the peer's memory at remoteAddress. The peer's program takes
// no part, and gets no result. A later Send arrives after the data.
//
// For Write and Read, remoteAddress is an address in the peer's process, from
// [nd.RemoteBuffer] or mr.Address. It is never an offset, not even in a window.
//
// It takes OpSilentSuccess, OpReadFence, OpInline and OpDefer.
func (q *QueuePair) Write(requestContext any, sge []nd.SGE, remoteAddress uint64, remoteToken nd.RemoteToken, flags nd.OpFlags) error {
	return q.inner().Access(wv.OpWrite, requestContext, sge, flags, remoteAddress, remoteToken, 0)
}

// Read posts a copy from the peer's memory at remoteAddress to sge. The peer's program takes
// no part. Register the buffers of sge with MRAllowLocalWrite|MRRDMAReadSink. Only iWARP cards
// need the second flag, which implies the first.
//
// Reads beyond the connection's outbound read limit wait their turn. If that limit is 0, as
// with a zero cm.Params, the post fails with [nd.InvalidDeviceRequest]. Set OutboundReadLimit
// on this side, and InboundReadLimit at the peer.
//
// It takes OpSilentSuccess, OpReadFence and OpDefer.
func (q *QueuePair) Read(requestContext any, sge []nd.SGE, remoteAddress uint64, remoteToken nd.RemoteToken, flags nd.OpFlags) error {
	return q.inner().Access(wv.OpRead, requestContext, sge, flags, remoteAddress, remoteToken, 0)
}
