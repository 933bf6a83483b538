package main

import (
	"context"
	"log"
	"net/netip"

	"github.com/netdirect-go/netdirect/mr"
)

// runServer accepts one client, and takes part in the rounds that it announces.
func runServer(e *endpoint, address netip.AddrPort, w work) {
	params := w.params()
	if w.rights != 0 {
		target := must(mr.Alloc(len(e.in.Buffer)))
		params.PrivateData = grant{mr.Address(target), e.register(target, w.rights).GetRemoteToken()}.marshal()
	}
	ctx := context.Background()
	listener, connector := must(e.adapter.CreateListener()), must(e.adapter.CreateConnector())
	check(listener.Bind(address))
	check(listener.Listen(0))
	log.Println("listening on", must(listener.GetLocalAddress()))
	check(listener.GetConnectionRequest(ctx, connector))
	check(connector.Accept(ctx, e.qp, params))
	for {
		e.receive(1, roundSize)
		r := parseRound(e.in.Buffer)
		if r.iterations == 0 {
			check(connector.Disconnect(ctx))
			return
		}
		if r.size > len(e.in.Buffer) {
			log.Fatalf("the client asks for %d bytes; give both ends the same -sizes", r.size)
		}
		e.send(0)
		w.server(e, r)
	}
}
