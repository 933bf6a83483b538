// Ndrping measures the bandwidth of Write or Read. The server binds a memory
// window and Sends its description; the client streams requests at it, in which
// the server's program takes no part, and ends with an empty Send.
//
//	go run ./samples/ndrping                       # both ends, on this machine
//	go run ./samples/ndrping -r -s 192.0.2.7       # the server, for Reads
//	go run ./samples/ndrping -r -c 192.0.2.7       # its client
package main

import (
	"context"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/samples/internal/cli"
	"github.com/netdirect-go/netdirect/samples/internal/greeting"
	"github.com/netdirect-go/netdirect/samples/internal/session"
	"github.com/netdirect-go/netdirect/samples/internal/transfer"
)

// firstMessageSize is the length of the server's first message. Only its start
// means anything, but Microsoft's server sends its whole buffer.
const firstMessageSize = transfer.MaxDefaultSize + session.HeaderSize

var reading bool

func main() {
	transfer.Main(transfer.Program{
		Name:          "ndrping",
		Summary:       "Measures the bandwidth and message rate of a stream of Writes or Reads.",
		Port:          54326,
		MaxIterations: 500_000,
		Messages:      1,
		Flags: func(flags *cli.Flags) {
			flags.Bool(new(bool), "-w, --write", "measure Write (the default)")
			flags.Bool(&reading, "-r, --read", "measure Read; give it to both ends")
			flags.Exclusive("w", "r")
		},
		Server: server,
		Client: client,
	})
}

func server(ctx context.Context, e *session.Session, run *transfer.Run) error {
	memory, err := e.Register(max(firstMessageSize, run.LargestSize()), nd.MRAllowLocalWrite)
	if err != nil {
		return err
	}
	err = e.Connect(ctx, session.Terms{
		Receives:     1,
		Requests:     2,
		Params:       cm.Params{InboundReadLimit: e.Info.MaxInboundReadLimit, PrivateData: run.AppendExtension(nil)},
		PostReceives: func() error { return e.QP.Receive(nil, nil) }, // for the client's goodbye
	})
	if err != nil {
		return err
	}

	theirs, err := run.ParseExtension(e.Endpoint.PeerData(), greeting.Client)
	if err != nil {
		return err
	}
	rights := nd.OpAllowRead
	if run.Verify || theirs.Verifies || !reading {
		rights |= nd.OpAllowWrite
	}
	grant, err := e.Bind(memory, rights)
	if err != nil {
		return err
	}
	grant.ReadLimit = e.Info.MaxInboundReadLimit
	grant.Put(memory.Bytes)
	if err := e.QP.Send(nil, memory.SGEs(0, firstMessageSize, 1), 0); err != nil {
		return err
	}
	if _, err := e.Await(ctx, nd.RequestTypeReceive); err != nil {
		return err
	}
	return run.RequireChecking(theirs)
}
