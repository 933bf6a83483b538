package adapter_test

import (
	"fmt"
	"log"
	"net/netip"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/cq"
)

// A client opens the adapter that leads to its server.
func Example() {
	local, err := adapter.ResolveAddress(netip.MustParseAddr("127.0.0.1"))
	if err != nil {
		log.Panic(err)
	}
	a, err := adapter.Open(local, adapter.WithProvider("iwarp"))
	if err != nil {
		log.Panic(err)
	}
	defer a.Close() // and all that it has created

	queue, err := a.CreateCompletionQueue(cq.Config{})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(local, a.Provider(), queue.Config().Depth)
	// Output: 127.0.0.1 iwarp 1024
}
