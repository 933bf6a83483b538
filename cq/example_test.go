package cq_test

import (
	"context"
	"fmt"
	"log"
	"net/netip"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/cq"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
)

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

// flushSoon returns a queue that is about to get the result of a flushed Receive.
func flushSoon(a *adapter.Adapter) *cq.CompletionQueue {
	queue, err := a.CreateCompletionQueue(cq.Config{})
	check(err)
	pair, err := a.CreateQueuePair(qp.Config{ReceiveCQ: queue, InitiatorCQ: queue, Context: "my queue pair"})
	check(err)
	check(pair.Receive("my request", nil))
	go pair.Flush()
	return queue
}

func ExampleCompletionQueue_Wait() {
	a, err := adapter.Open(netip.MustParseAddr("127.0.0.1"))
	check(err)
	defer a.Close()
	queue := flushSoon(a)

	results := make([]nd.Result, 16)
	n, err := queue.Wait(context.Background(), results)
	check(err)
	for _, result := range results[:n] {
		fmt.Printf("%v, %v: %v %v\n", result.QueuePairContext, result.RequestContext, result.RequestType, result.Status)
	}
	// Output: my queue pair, my request: Receive ND_CANCELED
}

// This is the loop of ND2 programs. A result that arrives between the two calls
// completes the Notify.
func ExampleCompletionQueue_Notify() {
	a, err := adapter.Open(netip.MustParseAddr("127.0.0.1"))
	check(err)
	defer a.Close()
	queue := flushSoon(a)

	results := make([]nd.Result, 1)
	for queue.GetResults(results) == 0 {
		check(queue.Notify(context.Background(), nd.NotifyAny))
	}
	fmt.Println(results[0].RequestContext)
	// Output: my request
}
