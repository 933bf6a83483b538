package provider

import (
	"sync"
	"unsafe"

	"github.com/netdirect-go/netdirect/internal/ndabi"
	"github.com/netdirect-go/netdirect/nd"
)

// A requestContext holds the program's context from a post until its result is taken. These
// are pooled, because storing a uintptr in an interface would allocate for every post. If a
// request has no result, the garbage collector frees its requestContext.
type requestContext struct{ value uintptr }

var requestContexts = sync.Pool{New: func() any { return new(requestContext) }}

func newRequestContext(value uintptr) *requestContext {
	if value == 0 {
		return nil
	}
	c := requestContexts.Get().(*requestContext)
	c.value = value
	return c
}

// take returns the program's context, and frees c.
func (c *requestContext) take() uintptr {
	if c == nil {
		return 0
	}
	defer requestContexts.Put(c)
	return c.value
}

// An sgeList is room for the SGEs of one post.
type sgeList struct {
	sges   []nd.SGE
	inline []byte
}

var sgeLists = sync.Pool{New: func() any { return new(sgeList) }}

// A request has the arguments that Send, Receive, Read and Write share.
type request struct {
	context uintptr
	sges    *ndabi.SGE
	count   uint32
	flags   nd.OpFlags
}

// post gives the request to one of the SDK's posting methods.
func (r request) post(limits *nd.AdapterInfo, method func(context any, sges []nd.SGE) error) (err error) {
	list := sgeLists.Get().(*sgeList)
	defer sgeLists.Put(list)
	switch limit := max(limits.MaxInitiatorSge, limits.MaxReceiveSge); {
	case r.sges == nil && r.count > 0:
		err = refusal(nd.AccessViolation, "the list of %d SGEs is null", r.count)
	case r.flags&nd.OpInline != 0:
		err = list.gather(unsafe.Slice(r.sges, r.count), limits.MaxInlineDataSize)
	case int(r.count) > limit:
		err = refusal(nd.DataOverrun, "%d SGEs are more than the adapter's limit of %d", r.count, limit)
	default:
		err = list.convert(unsafe.Slice(r.sges, r.count))
	}
	if err != nil {
		return err
	}
	defer clear(list.sges)
	context := newRequestContext(r.context)
	if err = method(context, list.sges); err != nil {
		context.take()
	}
	return err
}

func (l *sgeList) convert(from []ndabi.SGE) error {
	l.sges = l.sges[:0]
	for _, sge := range from {
		buffer, err := bufferAt(sge.Buffer, uintptr(sge.BufferLength))
		if err != nil {
			return err
		}
		l.sges = append(l.sges, nd.SGE{Buffer: buffer, MemoryRegionToken: sge.MemoryRegionToken})
	}
	return nil
}

// gather copies inline data, which no registration has checked. A fault inside the
// SDK would leave the queue pair locked.
func (l *sgeList) gather(from []ndabi.SGE, limit int) error {
	l.inline = l.inline[:0]
	for _, sge := range from {
		if length := len(l.inline) + int(sge.BufferLength); length > limit {
			return refusal(nd.BufferOverflow, "%d inline bytes are more than the adapter's MaxInlineDataSize of %d", length, limit)
		}
		buffer, err := bufferAt(sge.Buffer, uintptr(sge.BufferLength))
		if err != nil {
			return err
		}
		l.inline = append(l.inline, buffer...)
	}
	l.sges = append(l.sges[:0], nd.SGE{Buffer: l.inline})
	return nil
}
