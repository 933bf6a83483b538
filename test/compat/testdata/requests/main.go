// Requests plays one end of a scenario, and panics if anything
// differs from what the scenario expects.
package main

import (
	"flag"
	"net/netip"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/cq"
)

func main() {
	provider := flag.String("provider", "", "iwarp or shm")
	name := flag.String("scenario", "", "what to do")
	isServer := flag.Bool("s", false, "be the server")
	flag.Bool("c", true, "be the client")
	flag.Parse()

	e := &end{address: netip.MustParseAddrPort(flag.Arg(0)), awaitsVerdict: *provider == "shm"}
	e.adapter = value(adapter.Open(e.address.Addr(), adapter.WithProvider(*provider)))
	e.receives = value(e.adapter.CreateCompletionQueue(cq.Config{}))
	e.requests = value(e.adapter.CreateCompletionQueue(cq.Config{}))
	e.connector = value(e.adapter.CreateConnector())
	e.pair = value(e.adapter.CreateQueuePair(e.config()))
	if *isServer {
		scenarios[*name].server(e)
	} else {
		scenarios[*name].client(e)
	}
	must(e.adapter.Close())
}
