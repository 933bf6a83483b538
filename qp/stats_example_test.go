package qp_test

import (
	"fmt"

	"github.com/netdirect-go/netdirect/nd"
)

// This Send never leaves, because nothing follows its OpDefer.
func ExampleQueuePair_Stats() {
	a, client, _ := connect()
	defer a.Close()
	check(client.Send(nil, nil, nd.OpDefer))

	stats := client.Stats()
	fmt.Printf("%v, %d outstanding, the oldest is a %v, waits for %v\n",
		stats.State, stats.Initiator.Outstanding, stats.Oldest, stats.WaitsFor)
	// Output: connected, 1 outstanding, the oldest is a Send, waits for release
}
