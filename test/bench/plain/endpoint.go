package main

import (
	"bytes"
	"cmp"
	"context"
	"log"
	"net/netip"
	"slices"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/cq"
	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/srq"
)

// defaultDepth is the default of a queue pair's queues. A shared receive queue
// gets it too, so that the two kinds hold equally many Receives.
const defaultDepth = 64

// An endpoint is one end of the connection. It is also the context of its requests.
type endpoint struct {
	adapter *adapter.Adapter
	cq      *cq.CompletionQueue
	qp      *qp.QueuePair
	srq     *srq.SharedReceiveQueue // nil without -srq

	in, out nd.SGE // the buffers of all Receives, and of all Sends and Writes
	target  grant  // where the client Writes
	depth   int
	room    int // free entries of the initiator queue
	results [32]nd.Result
}

// open creates the queues and the buffers, and fills the receive queue.
func open(local netip.Addr, sizes []int) *endpoint {
	queueDepth := cmp.Or(*depth, defaultDepth)
	a := must(adapter.Open(local, adapter.WithProvider(*provider)))
	e := &endpoint{adapter: a, depth: queueDepth, room: queueDepth}
	e.cq = must(a.CreateCompletionQueue(cq.Config{Depth: 2 * queueDepth}))
	config := qp.Config{ReceiveCQ: e.cq, InitiatorCQ: e.cq, ReceiveQueueDepth: queueDepth, InitiatorQueueDepth: queueDepth}
	if *useSRQ {
		e.srq = must(a.CreateSharedReceiveQueue(srq.Config{Depth: queueDepth}))
		e.qp = must(a.CreateQueuePairWithSrq(e.srq, config))
	} else {
		e.qp = must(a.CreateQueuePair(config))
	}
	size := max(slices.Max(sizes), roundSize)
	e.in, e.out = e.newBuffer(size, nd.MRAllowLocalWrite), e.newBuffer(size, 0)
	for range queueDepth {
		e.postReceive()
	}
	return e
}

// newBuffer fills the memory, because untouched pages would all be the same one.
func (e *endpoint) newBuffer(size int, flags nd.MRFlags) nd.SGE {
	buffer := bytes.Repeat([]byte{1}, size)
	return nd.SGE{Buffer: buffer, MemoryRegionToken: e.register(buffer, flags).GetLocalToken()}
}

func (e *endpoint) register(buffer []byte, flags nd.MRFlags) *mr.MemoryRegion {
	region := must(e.adapter.CreateMemoryRegion())
	check(region.Register(buffer, flags))
	return region
}

func (e *endpoint) postReceive() {
	if e.srq != nil {
		check(e.srq.Receive(e, []nd.SGE{e.in}))
	} else {
		check(e.qp.Receive(e, []nd.SGE{e.in}))
	}
}

func (e *endpoint) send(size int) {
	e.reserve()
	check(e.qp.Send(e, []nd.SGE{{Buffer: e.out.Buffer[:size], MemoryRegionToken: e.out.MemoryRegionToken}}, 0))
}

func (e *endpoint) write(size int) {
	e.reserve()
	sge := []nd.SGE{{Buffer: e.out.Buffer[:size], MemoryRegionToken: e.out.MemoryRegionToken}}
	check(e.qp.Write(e, sge, e.target.address, e.target.token, 0))
}

// add returns once the initiator queue is empty again.
func (e *endpoint) add(size int) {
	e.reserve()
	sge := []nd.SGE{{Buffer: e.in.Buffer[:size], MemoryRegionToken: e.in.MemoryRegionToken}}
	check(e.qp.FetchAndAdd(e, sge, e.target.address, e.target.token, 1, 0))
	for e.room < e.depth {
		e.takeResults(0, 0)
	}
}

// reserve claims an entry of the initiator queue, and takes results while that is full.
func (e *endpoint) reserve() {
	for e.room == 0 {
		e.takeResults(0, 0)
	}
	e.room--
}

// receive waits for count messages of one size.
func (e *endpoint) receive(count, size int) {
	for count > 0 {
		count -= e.takeResults(count, size)
	}
}

// takeResults handles one batch of results, and returns how many were messages.
// It expects at most limit of those, each of the given size, and replaces their Receives.
func (e *endpoint) takeResults(limit, size int) (messages int) {
	var n int
	if *useWait {
		n = must(e.cq.Wait(context.Background(), e.results[:]))
	} else {
		n = e.cq.GetResults(e.results[:])
	}
	for i := range n {
		switch result := &e.results[i]; {
		case result.Status != nd.Success:
			log.Fatalf("%v failed with %v: %v", result.RequestType, result.Status, e.qp.Err())
		case result.RequestContext != e:
			log.Fatalf("%v has the wrong context, a %T", result.RequestType, result.RequestContext)
		case result.RequestType != nd.RequestTypeReceive:
			e.room++
		case messages == limit:
			log.Fatalf("an unexpected message of %d bytes arrived", result.BytesTransferred)
		case result.BytesTransferred != size:
			log.Fatalf("a message has %d bytes instead of %d", result.BytesTransferred, size)
		default:
			messages++
			e.postReceive()
		}
	}
	return messages
}
