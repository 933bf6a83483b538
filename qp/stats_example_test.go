package qp_test

import (
	"fmt"

	"github.com/netdirect-go/netdirect/nd"
)

// This Send never leaves, because nothing follows its OpDefer.
func ExampleQueuePair_Stats() {
	a, client, _ := connect()
	defer a.Close()
	fmt.Println("oldest:", client.Stats().Oldest)
	check(client.Send(nil, nil, nd.OpDefer))

	stats := client.Stats()
	fmt.Printf("%v, %d outstanding, oldest: %v, waits for %v\n",
		stats.State, stats.Initiator.Outstanding, stats.Oldest, stats.WaitsFor)
	// Output:
	// oldest: none
	// connected, 1 outstanding, oldest: Send, waits for release
}
