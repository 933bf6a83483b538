package ndnet

import (
	"fmt"
	"strings"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/internal/listen"
)

// An advice begins the reason of a Reject, and tells the dialer what else to try.
type advice string

const (
	adviceNone advice = ""
	adviceBusy advice = "busy: "    // the same again, shortly
	adviceTCP  advice = "try TCP: " // which the port takes too
)

// A refusal is the error of a request that an ndnet listener has rejected.
type refusal struct {
	advice advice
	reason string // the listener's text, with the advice
	err    error
}

func (r *refusal) Error() string { return fmt.Sprintf("the listener says %q: %v", r.reason, r.err) }

func (r *refusal) Unwrap() error { return r.err }

func refuse(on *listen.Adapter, connector *cm.Connector, a advice, reason error) {
	text, room := string(a)+reason.Error(), on.Info.MaxCalleeData-len(refusalPrefix)
	if len(text) > room {
		if clauseEnd := strings.LastIndexAny(text[:room], ",;"); clauseEnd > room/2 {
			text = text[:clauseEnd]
		}
	}
	_ = connector.Reject(marshalRefusal(text, on.Info.MaxCalleeData)) // fails only if the peer has left
}

// explainRefusal adds to the error of a Connect what the private data of a Reject says.
func explainRefusal(privateData []byte, err error) error {
	reason, ok := parseRefusal(privateData)
	if !ok {
		return err
	}
	r := &refusal{reason: reason, err: err}
	for _, a := range []advice{adviceBusy, adviceTCP} {
		if strings.HasPrefix(reason, string(a)) {
			r.advice = a
		}
	}
	return r
}
