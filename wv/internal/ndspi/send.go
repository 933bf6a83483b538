//go:build windows && !386

package ndspi

import (
	"github.com/netdirect-go/netdirect/internal/ndabi"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/fifo"
)

const (
	// A marker is a Write of no bytes whose result shows that the silent requests
	// before it are done. The vendor's initiator queue is this much deeper for it.
	markerSlots = 1
	// emptyWriteToken is not looked up, but some cards refuse 0.
	emptyWriteToken = 1

	vendorFlags = nd.OpSilentSuccess | nd.OpReadFence | nd.OpSendAndSolicitEvent | nd.OpAllowRead | nd.OpAllowWrite | nd.OpInline

	// hiddenMark is in the Mark of a silent request that was posted with a result.
	// The other bits are its context.
	hiddenMark = 1 << 32
)

// A sendQueue is the initiator queue. Only a later result tells that a silent
// request has succeeded, so some get one that the program does not see.
type sendQueue struct {
	posted  fifo.Queue // those that the vendor has, oldest first
	depth   int
	next    uint32 // the next context
	silent  int    // how many of the latest requests will have no result
	hidden  int    // how many hidden results are to come
	marking bool   // a marker's is among them
}

func (q *queuePair) PostSend(first, _ *wv.Request) {
	for next := first; next != nil && !q.ending.begun; {
		request := next
		next = request.Next
		q.postSend(request)
	}
}

func (q *queuePair) postSend(request *wv.Request) {
	s := &q.sends
	flags := request.Flags & vendorFlags
	request.Mark = uint64(s.next)
	if flags&nd.OpSilentSuccess != 0 && 2*(s.silent+1) >= s.depth && q.sendCQ.takeRoom() {
		flags &^= nd.OpSilentSuccess
		request.Mark |= hiddenMark
	}
	if status := q.call(request, uintptr(s.next)+sendContext, flags); status.Failed() {
		q.sendCQ.giveRoom(int(request.Mark / hiddenMark))
		q.sawRefusal(request, status)
		return
	}
	s.posted.Push(request)
	s.next += contextKinds
	s.hidden += int(request.Mark / hiddenMark)
	if s.silent++; flags&nd.OpSilentSuccess == 0 {
		s.silent = 0
	}
}

// call hands a request to the vendor.
func (q *queuePair) call(request *wv.Request, context uintptr, flags nd.OpFlags) nd.Status {
	sges, count := q.sges.stage(request)
	remote, token := uintptr(request.RemoteAddress), tokenOf(request.RemoteKey)
	switch request.Op {
	case wv.OpSend:
		return q.object.call(ndabi.QPSend, context, sges, count, uintptr(flags))
	case wv.OpWrite:
		return q.object.call(ndabi.QPWrite, context, sges, count, remote, token, uintptr(flags))
	case wv.OpRead:
		return q.object.call(ndabi.QPRead, context, sges, count, remote, token, uintptr(flags))
	case wv.OpBind, wv.OpInvalidate:
		if status, isOpen := request.Window.(*window).post(q.object, request.Op, context, flags); isOpen {
			return status
		}
		return q.writeNothing(context, flags&(nd.OpSilentSuccess|nd.OpReadFence))
	case wv.OpNop:
		return q.writeNothing(context, 0)
	}
	return nd.InvalidDeviceRequest
}

func (q *queuePair) writeNothing(context uintptr, flags nd.OpFlags) nd.Status {
	return q.object.call(ndabi.QPWrite, context, address(&q.sges.entries[0]), 0, 0, emptyWriteToken, uintptr(flags))
}

// Progress is called when the queue is full, and keeps it from staying full of silent requests.
func (q *queuePair) Progress(int) (_, _ *wv.Request, _ bool) {
	if q.sends.silent >= q.sends.depth && !q.ending.begun {
		if status := q.postMarker(); status.Failed() {
			q.sawRefusal(nil, status)
		}
	}
	return nil, nil, false
}

// postMarker does nothing while another is under way, or the completion queue has no room.
func (q *queuePair) postMarker() nd.Status {
	s := &q.sends
	if s.marking || !q.sendCQ.takeRoom() {
		return nd.Success
	}
	status := q.writeNothing(uintptr(s.next)+markerContext, 0)
	if status.Failed() {
		q.sendCQ.giveRoom(1)
		return status
	}
	s.marking, s.silent = true, 0
	s.hidden++
	return status
}

// completeSend takes a result of the initiator queue. The requests before it, which had none, have succeeded.
func (q *queuePair) completeSend(context uintptr, status nd.Status) {
	s := &q.sends
	number := uint32(context &^ markerContext) // A marker has the number of the next request.
	for s.posted.First != nil && int32(uint32(s.posted.First.Mark)-number) < 0 {
		q.finishRequest(q.popSend(), nd.Success)
	}
	switch {
	case context%contextKinds == markerContext:
		s.marking = false
		s.hidden--
		q.sendCQ.giveRoom(1)
		if status != nd.Success {
			q.sawFlush()
		}
	case s.posted.First != nil && uint32(s.posted.First.Mark) == number:
		q.settle(q.popSend(), status)
	}
}

func (q *queuePair) popSend() *wv.Request {
	request := q.sends.posted.Pop()
	if request.Mark&hiddenMark != 0 {
		q.sends.hidden--
		q.sendCQ.giveRoom(1)
	}
	return request
}
