package soft

import (
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// An End is why a connection ends, for the link to pass on.
type End struct {
	Refusal Refusal
	Read    *Response // the peer's Read or atomic that is refused, if it is one
	ByPeer  bool      // the peer knows already
	// Late is a failure that the link met while it was flushing for the owner's Stop. The owner
	// has its cause by then and ignores this one, so the link may report it from Disconnect.
	Late error
}

// An Ending records the first reason for a connection to end. The pass then carries that out.
type Ending struct {
	begun   bool
	end     End
	cause   error       // nil if the owner asked for the end
	culprit *wv.Request // may be nil
	sends   *wv.WorkQueue
}

// Begun reports whether the connection is over.
func (e *Ending) Begun() bool { return e.begun }

func (e *Ending) begin(end End, cause error, culprit *wv.Request) {
	if !e.begun {
		e.begun, e.end, e.cause, e.culprit = true, end, cause, culprit
	}
}

// Fail ends the connection over a request of this side's.
func (e *Ending) Fail(r *wv.Request, cause error) {
	refusal := LocalFault
	if r.Op == wv.OpReceive {
		refusal = BadReceive
	}
	e.begin(End{Refusal: refusal}, cause, r)
}

// Refuse ends the connection over a message of the peer's. Detail, a format,
// describes the message.
func (e *Ending) Refuse(refusal Refusal, detail string, args ...any) {
	facts := refusal.facts()
	e.begin(End{Refusal: refusal}, fault.About(facts.reason, fault.New(facts.here, detail+refusal.remedy(), args...)), nil)
}

// Refused ends the connection because the peer refused a message. The culprit is
// the request to blame, if it is still outstanding. Detail may be empty.
func (e *Ending) Refused(refusal Refusal, culprit *wv.Request, detail string) {
	over := ""
	if culprit != nil {
		over = " over a " + culprit.Op.String()
	}
	e.begin(End{ByPeer: true}, refusal.FromPeer(over, detail), culprit)
}

// Disconnected ends the connection because the peer has ended it in order.
func (e *Ending) Disconnected() {
	e.begin(End{ByPeer: true}, fault.New(nd.ConnectionDisconnected, "the peer disconnected"), nil)
}

// Lost ends the connection because the link is gone. If it timed out, so does
// the oldest outstanding request, as on a card.
func (e *Ending) Lost(cause error) {
	var culprit *wv.Request
	if nd.StatusOf(cause) == nd.IOTimeout && e.sends.Done != e.sends.Posted {
		culprit = e.sends.At(e.sends.Done)
	}
	e.begin(End{ByPeer: true}, cause, culprit)
}
