package qp

import (
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// WriteWithImmediate is a [QueuePair.Write] that tells the peer of its arrival. ND2 has no
// such request.
//
// Like a Send, it consumes the peer's oldest Receive, which must be posted in time. That
// Receive gets no data, and needs no SGE. Once all of the Write has landed, the Receive
// completes with [nd.RequestTypeReceiveImmediate], the immediate value, and the Write's
// length. This side's result has [nd.RequestTypeWrite].
//
// With no bytes it carries only the value, and needs no address or token. The post fails with
// [nd.NotSupported] if the adapter lacks [nd.AdapterWriteWithImmediate].
//
// It takes OpSilentSuccess, OpReadFence, OpSendAndSolicitEvent, OpInline and OpDefer.
func (q *QueuePair) WriteWithImmediate(requestContext any, sge []nd.SGE, remoteAddress uint64, remoteToken nd.RemoteToken, immediate uint32, flags nd.OpFlags) error {
	return q.inner().Access(wv.OpWriteWithImmediate, requestContext, sge, flags, remoteAddress, remoteToken, immediate)
}
