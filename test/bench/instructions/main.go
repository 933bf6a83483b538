// Instructions plays both ends of a connection on one goroutine, for Callgrind to count. The
// benchmark runs it at two lengths and takes the difference, which leaves out the set-up.
// All buffers are from mr.Alloc, and all flags are 0.
package main

import (
	"context"
	"flag"
	"log"
	"net/netip"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/cq"
	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
)

// batch is how many requests of a stream are posted before their results are taken.
const batch = 32

var (
	provider = flag.String("provider", "shm", "the provider")
	work     = flag.String("work", "send", "send, write, read or add, each in a stream; or hop, in a ping-pong")
	size     = flag.Int("size", 8, "the bytes of a request")
	sgeCount = flag.Int("sges", 1, "the SGEs that share them")
	count    = flag.Int("count", 100*batch, "the requests")
)

func main() {
	flag.Parse()
	a, b := newEnd(), newEnd()
	connect(a, b)
	address, token := mr.Address(b.target), b.targetToken
	switch *work {
	case "hop":
		for range *count {
			check(a.qp.Send(a, a.out, 0))
			b.await(1)
			a, b = b, a
		}
	case "send":
		stream(a, b, batch, func() error { return a.qp.Send(a, a.out, 0) })
	case "write":
		stream(a, b, 0, func() error { return a.qp.Write(a, a.out, address, token, 0) })
	case "read":
		stream(a, b, 0, func() error { return a.qp.Read(a, a.in, address, token, 0) })
	case "add":
		stream(a, b, 0, func() error { return a.qp.FetchAndAdd(a, a.in, address, token, 1, 0) })
	default:
		log.Fatalf("there is no work %q", *work)
	}
}

// stream posts batches from a, of which b receives so many messages each.
func stream(a, b *end, messages int, post func() error) {
	for range *count / batch {
		for range batch {
			check(post())
		}
		b.await(messages)
		for left := batch; left > 0; b.take() {
			done, _ := a.take()
			left -= done
		}
	}
}

type end struct {
	adapter     *adapter.Adapter
	cq          *cq.CompletionQueue
	qp          *qp.QueuePair
	in, out     []nd.SGE
	target      []byte
	targetToken nd.RemoteToken
	results     [batch]nd.Result
}

var loopback = netip.MustParseAddr("127.0.0.1")

func newEnd() *end {
	e := &end{adapter: must(adapter.Open(loopback, adapter.WithProvider(*provider)))}
	e.cq = must(e.adapter.CreateCompletionQueue(cq.Config{}))
	e.qp = must(e.adapter.CreateQueuePair(qp.Config{
		ReceiveCQ: e.cq, InitiatorCQ: e.cq, MaxReceiveRequestSge: *sgeCount, MaxInitiatorRequestSge: *sgeCount,
	}))
	e.in, e.out = e.newSGEs(), e.newSGEs()
	target, region := e.newBuffer()
	e.target, e.targetToken = target, region.GetRemoteToken()
	for range 2 * batch {
		check(e.qp.Receive(e, e.in))
	}
	return e
}

func (e *end) newBuffer() ([]byte, *mr.MemoryRegion) {
	buffer, region := must(mr.Alloc(*size)), must(e.adapter.CreateMemoryRegion())
	check(region.Register(buffer, nd.MRAllowRemoteRead|nd.MRAllowRemoteWrite|nd.MRAllowRemoteAtomic|nd.MRRDMAReadSink))
	return buffer, region
}

func (e *end) newSGEs() []nd.SGE {
	buffer, region := e.newBuffer()
	sges := make([]nd.SGE, *sgeCount)
	for i := range sges {
		start, end := len(buffer)*i/len(sges), len(buffer)*(i+1)/len(sges)
		sges[i] = nd.SGE{Buffer: buffer[start:end], MemoryRegionToken: region.GetLocalToken()}
	}
	return sges
}

func connect(client, server *end) {
	ctx, params := context.Background(), cm.Params{InboundReadLimit: batch, OutboundReadLimit: batch}
	listener := must(server.adapter.CreateListener())
	check(listener.Bind(netip.AddrPortFrom(loopback, 0)))
	check(listener.Listen(0))
	accepted := make(chan error)
	go func() {
		connector := must(server.adapter.CreateConnector())
		check(listener.GetConnectionRequest(ctx, connector))
		accepted <- connector.Accept(ctx, server.qp, params)
	}()
	connector := must(client.adapter.CreateConnector())
	check(connector.Connect(ctx, client.qp, must(listener.GetLocalAddress()), params))
	check(connector.CompleteConnect(ctx))
	check(<-accepted)
}

// take polls once, and replaces the Receives that are used up.
func (e *end) take() (done, messages int) {
	n := e.cq.GetResults(e.results[:])
	for i := range e.results[:n] {
		if result := &e.results[i]; result.Status != nd.Success {
			log.Fatal(e.qp.Err())
		} else if result.RequestType == nd.RequestTypeReceive {
			messages++
			check(e.qp.Receive(e, e.in))
		}
	}
	return n - messages, messages
}

func (e *end) await(messages int) {
	for messages > 0 {
		_, arrived := e.take()
		messages -= arrived
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
