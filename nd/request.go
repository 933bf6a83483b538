package nd

import (
	"math"
	"strconv"
)

// An SGE (scatter/gather entry) is one piece of a request's data. Buffer must
// lie within the registered region that the token names, unless the request is
// inline. The SDK copies the SGEs during the post, but the bytes they point to
// belong to it until the request's result arrives.
type SGE struct {
	Buffer            []byte
	MemoryRegionToken LocalToken
}

// A Result is the outcome of one request posted to a queue pair. Its contexts
// and type are valid whether or not the request succeeded.
type Result struct {
	Status Status
	// BytesTransferred is the length of the message that a successful Receive got. With
	// RequestTypeReceiveImmediate it is the length of the Write. For every other result it is
	// 0, also for a Read.
	BytesTransferred int
	QueuePairContext any
	RequestContext   any
	RequestType      RequestType
	Immediate        uint32 // the peer's value, with RequestTypeReceiveImmediate; otherwise 0
}

// Err returns nil if the request succeeded. A failure has ended the
// connection, and the queue pair's Err method says why.
func (r Result) Err() error {
	if r.Status == Success {
		return nil
	}
	return r.RequestType.failure(r.Status)
}

// A RequestType says which method of the queue pair posted a request.
type RequestType uint32

// The request types.
const (
	RequestTypeReceive RequestType = iota
	RequestTypeSend
	RequestTypeBind
	RequestTypeInvalidate
	RequestTypeRead
	RequestTypeWrite // also a WriteWithImmediate
)

// The request types that ND2 lacks.
const (
	// RequestTypeReceiveImmediate is a Receive that the peer's WriteWithImmediate has
	// used up. It always has succeeded; a Receive that fails is RequestTypeReceive.
	RequestTypeReceiveImmediate RequestType = 8 + iota
	RequestTypeFetchAndAdd
	RequestTypeCompareAndSwap
)

// RequestTypeNone stands for no request, as in [QueuePairStats]. No result has it.
const RequestTypeNone RequestType = math.MaxUint32

// String returns the name of the method, such as "Send", or "none".
func (t RequestType) String() string {
	if t == RequestTypeNone {
		return "none"
	}
	names := [...]string{
		"Receive", "Send", "Bind", "Invalidate", "Read", "Write",
		RequestTypeReceiveImmediate: "ReceiveImmediate", "FetchAndAdd", "CompareAndSwap",
	}
	if int(t) < len(names) && names[t] != "" {
		return names[t]
	}
	return "RequestType(" + strconv.Itoa(int(t)) + ")"
}

// resultCauses has what the status of a result tells by itself.
var resultCauses = map[Status]string{
	AccessViolation: "access to memory was refused",
	DataOverrun:     "the message was too long",
	DataError:       "the peer could not take the request, or broke the protocol",
	IOTimeout:       "the peer did not answer, or had no Receive",
}

func (t RequestType) failure(status Status) error {
	detail := "the connection has ended; QueuePair.Err tells why"
	if cause, known := resultCauses[status]; known {
		detail = cause + ", which ended the connection; QueuePair.Err has the details"
	}
	return &Error{Op: t.String(), Status: status, Detail: detail}
}
