package qp

import (
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// FetchAndAdd posts an atomic addition to the peer's 64-bit word at remoteAddress. The sum
// wraps around. The word's old value goes to sge in this host's byte order, so read it with
// binary.NativeEndian. The peer's program takes no part. ND2 has no such request.
//
// The word must lie in a region with MRAllowRemoteAtomic; a window cannot grant atomics. The
// addition is atomic with the other atomics that the peer's adapter serves, but not with Reads
// and Writes. If that adapter has [nd.AdapterGlobalAtomics], it is also atomic with the peer's
// sync/atomic. An atomic that fails may still have changed the word.
//
// In other ways it is like a Read. It needs MRAllowLocalWrite for sge, and counts against the
// read limits. It follows earlier Writes, and a later OpReadFence waits for it. The post fails
// with:
//
//	nd.InvalidBufferSize  sge is not one SGE of 8 bytes
//	nd.InvalidParameter4  remoteAddress is not a multiple of 8
//	nd.NotSupported       the adapter lacks nd.AdapterAtomics
//
// It takes OpSilentSuccess, OpReadFence and OpDefer.
func (q *QueuePair) FetchAndAdd(requestContext any, sge []nd.SGE, remoteAddress uint64, remoteToken nd.RemoteToken, add uint64, flags nd.OpFlags) error {
	return q.inner().Atomic(wv.OpFetchAndAdd, requestContext, sge, flags, remoteAddress, remoteToken, add, 0)
}

// CompareAndSwap is like [QueuePair.FetchAndAdd], but sets the word to swap if it equals
// compare. The request succeeds either way: it has swapped if the old value is compare.
func (q *QueuePair) CompareAndSwap(requestContext any, sge []nd.SGE, remoteAddress uint64, remoteToken nd.RemoteToken, compare, swap uint64, flags nd.OpFlags) error {
	return q.inner().Atomic(wv.OpCompareAndSwap, requestContext, sge, flags, remoteAddress, remoteToken, swap, compare)
}
