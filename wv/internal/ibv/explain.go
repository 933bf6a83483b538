//go:build linux

package ibv

import (
	"fmt"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/hardware"
	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/verbs"
)

type diagnosis struct {
	status nd.Status
	reason string
}

// diagnoses gives failures the statuses that Windows providers give them.
var diagnoses = map[verbs.Status]diagnosis{
	verbs.LocalLengthError:     {nd.DataOverrun, "the message is longer than the buffers; post larger ones"},
	verbs.LocalProtectionError: {nd.AccessViolation, "a buffer's token, rights or bounds do not allow it"},
	verbs.LocalAccessError:     {nd.AccessViolation, "a buffer's token, rights or bounds do not allow it"},
	verbs.BindError:            {nd.AccessViolation, "the device refused to bind the window"},
	verbs.RemoteAccessError:    {nd.AccessViolation, "the peer's token, rights or bounds do not allow it"},
	verbs.RemoteInvalidRequest: {nd.DataError, "the peer refused it; its Receive may be too short"},
	verbs.RemoteOperationError: {nd.DataError, "the peer could not carry it out; its Receive may have a bad token, or its process may have ended"},
	verbs.BadResponse:          {nd.DataError, "the peer's answer broke the protocol"},
	verbs.RemoteAborted:        {nd.ConnectionAborted, "the peer aborted it"},
	verbs.RetriesExceeded:      {nd.IOTimeout, "the peer does not answer; it or the link may be down"},
	verbs.ResponseTimeout:      {nd.IOTimeout, "the peer does not answer; it or the link may be down"},
	verbs.RNRRetriesExceeded:   {nd.IOTimeout, "the peer had no Receive for it; post Receives before their Sends"},
}

// Explain implements hardware.QPDriver.
func (q *queuePair) Explain(request *wv.Request, c *hardware.Completion) error {
	d, status := q.device, verbs.Status(c.Status)
	// rxe gives up over a bad buffer without saying so, and flushes that request too.
	mayHideFault := d.traits.rxe && request.Op != wv.OpReceive && q.Confidence() != hardware.Reported && q.Confidence() != hardware.Presumed
	if status == verbs.Flushed && !mayHideFault {
		return nil
	}
	found, known := diagnoses[status]
	badBuffer := d.findBadBuffer(request)
	switch isLocal := status != verbs.RemoteAccessError && found.status == nd.AccessViolation; {
	case badBuffer != "" && (isLocal || !known):
		found = diagnosis{nd.AccessViolation, badBuffer}
	case status == verbs.Flushed:
		return nil
	case d.traits.iwarp && request.Op == wv.OpRead && request.Length == 0 && (isLocal || !known && status != verbs.LocalOperationError):
		found = diagnosis{nd.DataError, "the peer answered with data, as Linux's siw does while it is sending; read one byte instead"}
	case d.traits.siw && status == verbs.LocalOperationError:
		return nil // if the buffers are good, siw means that its socket has closed
	case request.Op == wv.OpReceive && d.traits.rxe && (status == verbs.RemoteInvalidRequest || status == verbs.LocalOperationError):
		found = diagnoses[verbs.LocalLengthError] // its words for that, without and with an SRQ
	case request.Op.IsAtomic() && status == verbs.RemoteInvalidRequest:
		found.reason = "the peer refused it; its device may lack atomics, or its queue pair not allow them"
	case request.Op == wv.OpInvalidate && status == verbs.LocalOperationError:
		found = diagnosis{nd.InvalidDeviceRequest, "the window is not bound"}
	case !known:
		found = diagnosis{nd.InternalError, "the device reports a fault; see the kernel's log"}
	}
	cause := fault.New(found.status, "%s failed: %s (%s: verbs status %d, %v; vendor code %#x)",
		hardware.Describe(request), found.reason, d.name, int32(status), status, c.VendorCode)
	if status == verbs.RetriesExceeded {
		return q.qp.explainSilence(cause)
	}
	return cause
}

// findBadBuffer says what is wrong with a request's SGEs, which no device does.
func (d *device) findBadBuffer(request *wv.Request) string {
	if request.Flags&nd.OpInline != 0 {
		return ""
	}
	for i, sge := range request.SGList {
		if sge.Length == 0 {
			continue
		}
		r := d.regions.find(sge.Key)
		if r == nil {
			return fmt.Sprintf("the token %#x of SGE %d names no registered region", uint32(sge.Key), i)
		}
		if _, inside := cpu.Within(r.buffer, sge.Address, int(sge.Length)); !inside {
			return fmt.Sprintf("the %d bytes at %#x of SGE %d are not within its region's %d bytes at %#x",
				sge.Length, sge.Address, i, len(r.buffer), verbs.Address(r.buffer))
		}
		if (request.Op == wv.OpReceive || request.Op.Fetches()) && r.access&verbs.AccessLocalWrite == 0 {
			return fmt.Sprintf("the region of SGE %d was registered without MRAllowLocalWrite", i)
		}
	}
	return ""
}

// explainEvent returns why a queue pair failed that had no request to blame.
func (d *device) explainEvent(event verbs.EventType) error {
	reason := "the queue pair has failed; see the kernel's log"
	switch event {
	case verbs.EventQPAccessError:
		reason = "the peer's request broke a token's rights or bounds"
	case verbs.EventQPRequestError:
		reason = "the peer made a request that cannot be served"
	}
	return fault.New(nd.ConnectionAborted, "%s (%s: verbs event %d)", reason, d.name, int32(event))
}

// explainSilence returns the cause of a failure that shows no fault of either program.
func (qp *deviceQP) explainSilence(otherwise error) error {
	if qp.hasLostSource() {
		return fault.New(nd.IOTimeout,
			"%s has lost the connection's local address, as after a failover of its bond or a removal of the address; open the adapter and connect again",
			qp.pair.device.name)
	}
	return otherwise
}

func (d *device) errQPFailed() error {
	return fault.New(nd.ConnectionAborted,
		"%s ended the connection without a reason, as it does when the peer's request breaks a token's rights or bounds", d.name)
}

func (d *device) errDisconnected() error {
	if d.traits.iwarp {
		return fault.New(nd.ConnectionDisconnected,
			"the connection was closed; if that was over a refused request or a missing Receive, %s tells only the kernel's log", d.name)
	}
	return fault.New(nd.ConnectionDisconnected, "the peer disconnected")
}

func errNeighbourChanged() error {
	return fault.New(nd.IOTimeout,
		"the peer's link-layer address has changed, as after a failover of its bond or a move of its IP address; connect again")
}
