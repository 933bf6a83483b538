package main

import (
	"strings"

	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/nd"
)

// An extended is a queue pair with the requests that ND2 lacks. This program is also
// built with a release that has none of them.
type extended interface {
	FetchAndAdd(any, []nd.SGE, uint64, nd.RemoteToken, uint64, nd.OpFlags) error
	CompareAndSwap(any, []nd.SGE, uint64, nd.RemoteToken, uint64, uint64, nd.OpFlags) error
	WriteWithImmediate(any, []nd.SGE, uint64, nd.RemoteToken, uint32, nd.OpFlags) error
}

const wordSize = 8

// tryExtension has the end that knows a request post it to the end that does not.
func tryExtension(request string) scenario {
	play := func(e *end, join func()) {
		if pair, ok := any(e.pair).(extended); ok {
			postExtension(e, join, pair, request)
		} else {
			refuseExtension(e, join, request)
		}
	}
	return scenario{
		server: func(e *end) { play(e, func() { e.accept(nil) }) },
		client: func(e *end) { play(e, func() { e.connect() }) },
	}
}

func postExtension(e *end, join func(), pair extended, request string) {
	grant, local := e.register(make([]byte, grantSize)), e.register(pattern(1, wordSize))
	must(e.pair.Receive("grant", grant.sge(0, grantSize)))
	join()
	expect(e.receives, "grant", nd.Success)
	address, token := decodeGrant(grant.bytes)
	var err error
	switch sge := local.sge(0, wordSize); request {
	case "FetchAndAdd":
		err = pair.FetchAndAdd(request, sge, address, token, 1, 0)
	case "CompareAndSwap":
		err = pair.CompareAndSwap(request, sge, address, token, 0, 1, 0)
	default:
		err = pair.WriteWithImmediate(request, sge, address, token, 1, 0)
	}
	if e.awaitsVerdict { // shm's handshake has told, and the connection goes on
		must(e.pair.Send("instead", nil, 0))
		expect(e.requests, "instead", nd.Success)
	} else {
		must(err)
		if request != "WriteWithImmediate" { // which, like any Write there, is done once it has left
			expect(e.requests, request, nd.NotSupported)
		}
		e.awaitEnd(nd.NotSupported)
		err = e.pair.Err()
	}
	wantStatus(err, nd.NotSupported)
	if !strings.Contains(err.Error(), "has no atomics or immediate data") {
		panic(err)
	}
	wantBytes(local.bytes, pattern(1, wordSize))
}

func refuseExtension(e *end, join func(), request string) {
	word := e.register(value(mr.Alloc(wordSize)))
	must(e.pair.Receive("only", nil))
	join()
	must(e.pair.Send(nil, []nd.SGE{{Buffer: encodeGrant(word.bytes, word.region.GetRemoteToken())}}, nd.OpInline))
	if e.awaitsVerdict {
		expect(e.receives, "only", nd.Success)
		e.awaitEnd(nd.ConnectionDisconnected)
	} else {
		expect(e.receives, "only", nd.Canceled)
		e.awaitEnd(nd.DataError)
	}
	if e.awaitsVerdict || request != "WriteWithImmediate" { // whose Write is one of RFC 5040
		wantBytes(word.bytes, make([]byte, wordSize))
	}
}
