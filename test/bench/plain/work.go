package main

import (
	"encoding/binary"
	"log"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/nd"
)

// A work is what the two ends do in a round. The client's part returns once the
// server has everything.
type work struct {
	client, server func(*endpoint, round)
	messages       int        // in one iteration
	rights         nd.MRFlags // of the server's target, if the client needs one
}

func (w work) params() cm.Params {
	if w.rights == nd.MRAllowRemoteAtomic {
		return cm.Params{InboundReadLimit: 1, OutboundReadLimit: 1}
	}
	return cm.Params{}
}

var works = map[string]work{
	"latency": {client: ping, server: pong, messages: 2},
	"send":    {client: streamSends, server: receiveSends, messages: 1},
	"write":   {client: streamWrites, server: confirmWrites, messages: 1, rights: nd.MRAllowRemoteWrite},
	"add":     {client: addInTurn, server: confirmWrites, messages: 1, rights: nd.MRAllowRemoteAtomic},
}

func ping(e *endpoint, r round) {
	for range r.iterations {
		e.send(r.size)
		e.receive(1, r.size)
	}
}

func pong(e *endpoint, r round) {
	for range r.iterations {
		e.receive(1, r.size)
		e.send(r.size)
	}
}

func streamSends(e *endpoint, r round) {
	for range r.iterations {
		e.send(r.size)
	}
	e.receive(1, 0)
}

func receiveSends(e *endpoint, r round) {
	e.receive(r.iterations, r.size)
	e.send(0)
}

// streamWrites ends with a Send, which arrives after the data of the Writes.
func streamWrites(e *endpoint, r round) {
	for range r.iterations {
		e.write(r.size)
	}
	e.send(0)
	e.receive(1, 0)
}

// addInTurn awaits the result of each atomic before it posts the next.
func addInTurn(e *endpoint, r round) {
	var first, last uint64
	for i := range r.iterations {
		e.add(r.size)
		if last = binary.NativeEndian.Uint64(e.in.Buffer); i == 0 {
			first = last
		}
	}
	if last-first != uint64(r.iterations-1) {
		log.Fatalf("%d additions found values from %d to %d", r.iterations, first, last)
	}
	e.send(0)
	e.receive(1, 0)
}

func confirmWrites(e *endpoint, _ round) {
	e.receive(1, 0)
	e.send(0)
}
