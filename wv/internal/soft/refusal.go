package soft

import (
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
)

// A Refusal is why one side ends a connection, as its link tells the other.
type Refusal uint8

// The refusals. Their values are part of shm's wire format.
const (
	Accepted           Refusal = iota // none: an end with this reason is orderly
	LocalFault                        // a request of this side's own failed
	Malformed                         // the peer broke the protocol
	NoReceive                         // a Send found no Receive
	TooLong                           // a Send outgrew its Receive
	BadReceive                        // the buffers of the Receive were not valid
	BadToken                          // a Read or Write named a key that is not live
	WrongPair                         // a window of another queue pair
	NoRights                          // a key that does not allow the access
	OutOfBounds                       // memory beyond the key's
	AddressWraps                      // memory beyond the last address
	TooManyReads                      // more than the inbound limit
	UnexpectedResponse                // data for a Read that is not outstanding
	CannotInvalidate                  // a Send named a key that is no window of this pair
	Unmapped                          // a Read or Write met a fault in registered memory
	UnknownRequest                    // an opcode that the refusing side does not implement
)

type refusalFacts struct {
	here, there nd.Status // at the side that refuses, and at the other
	reason      string
}

func (r Refusal) facts() refusalFacts {
	table := [...]refusalFacts{
		LocalFault:         {nd.InternalError, nd.ConnectionAborted, "a request of its own failed"},
		Malformed:          {nd.DataError, nd.DataError, "a message broke the protocol"},
		NoReceive:          {nd.IOTimeout, nd.IOTimeout, "a Send or WriteWithImmediate found no Receive"},
		TooLong:            {nd.DataOverrun, nd.DataError, "a Send was longer than its Receive"},
		BadReceive:         {nd.AccessViolation, nd.DataError, "the Receive for a Send had invalid buffers"},
		BadToken:           {nd.AccessViolation, nd.AccessViolation, "the remote token names no region or bound window"},
		WrongPair:          {nd.AccessViolation, nd.AccessViolation, "the window is bound to another queue pair"},
		NoRights:           {nd.AccessViolation, nd.AccessViolation, "the region or window does not allow that access"},
		OutOfBounds:        {nd.AccessViolation, nd.AccessViolation, "the access is not within the region or window"},
		AddressWraps:       {nd.AccessViolation, nd.AccessViolation, "the access wraps round the address space"},
		TooManyReads:       {nd.DataError, nd.DataError, "more Reads and atomics arrived than the inbound read limit allows"},
		UnexpectedResponse: {nd.DataError, nd.DataError, "a response fitted no outstanding Read"},
		CannotInvalidate:   {nd.AccessViolation, nd.AccessViolation, "a Send asked to invalidate a token that is no window of the connection"},
		Unmapped:           {nd.AccessViolation, nd.AccessViolation, "the registered memory is no longer mapped for that access"},
		UnknownRequest:     {nd.NotSupported, nd.NotSupported, "it has no atomics or immediate data, and needs another device for them"},
	}
	if r == Accepted || int(r) >= len(table) {
		return refusalFacts{nd.RemoteError, nd.RemoteError, "a reason that this version does not know"}
	}
	return table[r]
}

// remedy returns the end of r's explanation, which may be empty.
func (r Refusal) remedy() string {
	return map[Refusal]string{NoReceive: "; post Receives earlier", TooLong: "; post larger Receives"}[r]
}

// FromPeer returns the error of the side whose message was refused. Over names the request, and
// detail adds to the reason; either may be empty.
func (r Refusal) FromPeer(over, detail string) error {
	facts := r.facts()
	return fault.New(facts.there, "the peer ended the connection%s: %s%s%s", over, facts.reason, detail, r.remedy())
}
