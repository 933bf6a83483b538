package provider

import (
	"cmp"

	"github.com/netdirect-go/netdirect/internal/ndabi"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
)

// A queuePair is IND2QueuePair.
type queuePair struct {
	unknown
	inner   *qp.QueuePair
	context uintptr             // the program's
	queues  [2]*completionQueue // for Receives and for the rest; they may be the same
	limits  *nd.AdapterInfo
}

func (q *queuePair) Close() error {
	defer q.endHolds()
	return q.inner.Close()
}

func (q *queuePair) Flush() error {
	defer q.endHolds()
	return q.inner.Flush()
}

func (q *queuePair) Send(context uintptr, sges *ndabi.SGE, count uint32, flags nd.OpFlags) error {
	return request{context, sges, count, flags}.post(q.limits, func(context any, sges []nd.SGE) error {
		return q.inner.Send(context, sges, flags)
	})
}

func (q *queuePair) Receive(context uintptr, sges *ndabi.SGE, count uint32) error {
	return request{context, sges, count, 0}.post(q.limits, q.inner.Receive)
}

func (q *queuePair) Read(context uintptr, sges *ndabi.SGE, count uint32, address uint64, token nd.RemoteToken, flags nd.OpFlags) error {
	return request{context, sges, count, flags &^ nd.OpInline}.post(q.limits, func(context any, sges []nd.SGE) error {
		return q.inner.Read(context, sges, address, token, flags)
	})
}

func (q *queuePair) Write(context uintptr, sges *ndabi.SGE, count uint32, address uint64, token nd.RemoteToken, flags nd.OpFlags) error {
	return request{context, sges, count, flags}.post(q.limits, func(context any, sges []nd.SGE) error {
		return q.inner.Write(context, sges, address, token, flags)
	})
}

func (q *queuePair) Bind(context, memoryRegion, memoryWindow, address, length uintptr, flags nd.OpFlags) error {
	r, regionErr := objectAt[*region](memoryRegion, nd.InvalidParameter2, "memory region")
	w, windowErr := objectAt[*window](memoryWindow, nd.InvalidParameter3, "memory window")
	buffer, bufferErr := bufferAt(address, length)
	if err := cmp.Or(regionErr, windowErr, bufferErr); err != nil {
		return err
	}
	return q.inner.Bind(newRequestContext(context), r.inner, w.inner, buffer, flags)
}

func (q *queuePair) Invalidate(context, memoryWindow uintptr, flags nd.OpFlags) error {
	w, err := objectAt[*window](memoryWindow, nd.InvalidParameter2, "memory window")
	if err != nil {
		return err
	}
	return q.inner.Invalidate(newRequestContext(context), w.inner, flags)
}
