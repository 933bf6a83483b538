package nd_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/netip"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/cq"
	"github.com/netdirect-go/netdirect/nd"
)

func ExampleStatusOf() {
	err := fmt.Errorf("starting: %w", adapter.CheckAddress(netip.Addr{}))
	fmt.Println(nd.StatusOf(err), errors.Is(err, nd.InvalidAddress))
	// Output: ND_INVALID_ADDRESS true
}

// One loop serves the calls of any number of objects.
func ExampleCompletionPort() {
	a, err := adapter.Open(netip.MustParseAddr("127.0.0.1"))
	if err != nil {
		log.Panic(err)
	}
	defer a.Close()
	queue, err := a.CreateCompletionQueue(cq.Config{})
	if err != nil {
		log.Panic(err)
	}

	var port nd.CompletionPort
	if err := queue.NotifyAsync(nd.NotifyAny, &nd.Overlapped{Port: &port, Context: "results"}); !errors.Is(err, nd.Pending) {
		log.Panic(err) // any other return is final
	}
	port.Post(&nd.Overlapped{Context: "an event of our own"})
	if err := queue.CancelOverlappedRequests(); err != nil {
		log.Panic(err)
	}

	for range 2 {
		ov, err := port.Wait(context.Background())
		if err != nil {
			log.Panic(err)
		}
		fmt.Println(ov.Context, nd.StatusOf(ov.Err()))
	}
	// Output:
	// an event of our own ND_SUCCESS
	// results ND_CANCELED
}
