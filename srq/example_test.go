package srq_test

import (
	"context"
	"fmt"
	"log"
	"net/netip"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/cq"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/srq"
)

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

// A hundred connections share sixteen buffers.
func Example() {
	const depth, size = 16, 4096
	a, err := adapter.Open(netip.MustParseAddr("127.0.0.1"))
	check(err)
	defer a.Close()

	shared, err := a.CreateSharedReceiveQueue(srq.Config{Depth: depth, NotifyThreshold: depth / 4})
	check(err)
	queue, err := a.CreateCompletionQueue(cq.Config{})
	check(err)
	for client := range 100 {
		// Each result's QueuePairContext says whose message it is.
		_, err := a.CreateQueuePairWithSrq(shared, qp.Config{ReceiveCQ: queue, InitiatorCQ: queue, Context: client, InitiatorQueueDepth: 8})
		check(err)
	}

	pool := make([]byte, depth*size)
	region, err := a.CreateMemoryRegion()
	check(err)
	check(region.Register(pool, nd.MRAllowLocalWrite))

	check(shared.Notify(context.Background())) // returns whenever the queue runs low
	for i := range depth {
		buffer := pool[i*size:][:size]
		check(shared.Receive(&buffer, []nd.SGE{{Buffer: buffer, MemoryRegionToken: region.GetLocalToken()}}))
	}
	fmt.Println(nd.StatusOf(shared.Receive(nil, nil)))
	// Output: ND_NO_MORE_ENTRIES
}
