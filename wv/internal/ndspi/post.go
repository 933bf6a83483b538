//go:build windows && !386

package ndspi

import (
	"github.com/netdirect-go/netdirect/internal/ndabi"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/hardware"
)

const vendorFlags = nd.OpReadFence | nd.OpSendAndSolicitEvent | nd.OpAllowRead | nd.OpAllowWrite | nd.OpInline

func (q *queuePair) PostReceive() {
	for q.CanReceive() {
		r, id := q.NextReceive()
		sges, count := q.sges.stage(r)
		if status := q.object.call(ndabi.QPReceive, uintptr(id), sges, count); status.Failed() {
			q.refused(r, status)
			return
		}
		q.Receives.Started++
	}
}

func (q *queuePair) PostSend() {
	for q.CanStart() {
		r := q.Sends.At(q.Sends.Started)
		if !q.Start(r) && !q.StartHidden(r) {
			if last := q.Sends.At(q.Sends.Posted - 1); last.Op == wv.OpBind { // which has no key until it starts
				last.Fail(nd.NoMoreEntries)
			}
			return
		}
		flags := r.Flags & vendorFlags
		if !hardware.IsSignalled(r) {
			flags |= nd.OpSilentSuccess
		}
		if status := q.call(r, uintptr(q.StartedID()), flags); status.Failed() {
			q.Withdraw(1)
			q.refused(r, status)
		} else if r.Op == wv.OpInvalidate { // The peer may keep its access until the result is taken.
			q.Urgent++
			q.Hold()
		}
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
	return q.object.call(ndabi.QPWrite, context, address(&q.sges.entries[0]), 0, 0, hardware.EmptyWriteKey, uintptr(flags))
}

func (q *queuePair) PostMarker(id hardware.WorkID) bool {
	status := q.writeNothing(uintptr(id), 0)
	if status.Failed() && !q.HasEnded() {
		q.refused(nil, status)
	}
	return !status.Failed()
}

func (q *queuePair) Succeeded(r *wv.Request) {
	if r.Op == wv.OpInvalidate {
		q.Urgent--
	}
}
