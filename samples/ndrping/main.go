// Ndrping measures the bandwidth of Write, Read or FetchAndAdd. The server binds a memory
// window and Sends its description; the client streams requests at it, in which the
// server's program takes no part. Microsoft's client ends with an empty Send.
//
//	go run ./samples/ndrping                       # both ends, on this machine
//	go run ./samples/ndrping -s 192.0.2.7          # the server
//	go run ./samples/ndrping -r -c 192.0.2.7       # its client, for Reads
package main

import (
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/samples/internal/cli"
	"github.com/netdirect-go/netdirect/samples/internal/session"
	"github.com/netdirect-go/netdirect/samples/internal/transfer"
)

func main() {
	transfer.Main(transfer.Program{
		Name:          "ndrping",
		Summary:       "Measures the bandwidth and message rate of a stream of Writes, Reads or atomics.",
		Port:          54326,
		MaxIterations: 500_000,
		Operation:     transfer.Write,
		Latency:       transfer.PerMessage,
		NewInitiator:  newInitiator,
		NewResponder:  newTarget,
	})
}

// firstMessageSize returns the length of the server's first message. Only its start
// means anything, but Microsoft's server sends its whole buffer.
func firstMessageSize(link *transfer.Link) int {
	if link.Foreign {
		return transfer.MaxDefaultSize + session.HeaderSize
	}
	return session.GrantSize
}

// bufferSize returns the size of the memory at either end.
func bufferSize(link *transfer.Link) int {
	size := max(firstMessageSize(link), link.LargestSize)
	if link.Verify { // Each outstanding message then has a place of its own.
		size = max(size, min(link.Pipeline, transfer.MaxDefaultSize/link.LargestSize)*link.LargestSize)
	}
	return size
}

func checkAtomics(link *transfer.Link) error {
	if link.Operation == transfer.FetchAndAdd && link.Info.AdapterFlags&nd.AdapterAtomics == 0 {
		return cli.Errorf(nd.NotSupported, "--atomic needs an adapter with atomics, and this one of provider %s has none", link.Adapter.Provider())
	}
	return nil
}
