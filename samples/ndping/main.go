// Ndping measures bandwidth and message rate: the client streams Sends.
//
// A Send must find a Receive, so the server grants credits. It accepts with
// their number, C, in its private data. Each Send costs one, and whenever the
// server has replaced C/2 Receives it says so with a message of one byte.
// A round ends with an empty Send, which the server answers with another.
//
//	go run ./samples/ndping                    # both ends, on this machine
//	go run ./samples/ndping -s 192.0.2.7       # the server
//	go run ./samples/ndping -c 192.0.2.7       # its client
package main

import "github.com/netdirect-go/netdirect/samples/internal/transfer"

func main() {
	transfer.Main(transfer.Program{
		Name:           "ndping",
		Summary:        "Measures the bandwidth and message rate of a stream of Sends.",
		Port:           54324,
		MaxIterations:  500_000,
		Operation:      transfer.Send,
		Latency:        transfer.PerMessage,
		AcceptDataSize: creditsSize,
		NewInitiator:   newSource,
		NewResponder:   newSink,
	})
}

// creditsSize is the length of the number of credits, in private data.
const creditsSize = 4

// maxReplies bounds the server's messages that are under way at once: two that
// grant credits and one that ends a round, and as many again whose results are late.
const maxReplies = 6

// verifySlots returns how many messages get a buffer of their own under
// --verify. Without it all share one, since nobody looks at the bytes.
func verifySlots(largestSize int) int {
	const memory = 6 << 20 // within the usual limit on locked memory
	return max(3, min(memory/largestSize, 129))
}
