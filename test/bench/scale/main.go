//go:build linux

// Scale measures what idle connections and other regions cost. Each end puts all
// its queue pairs on one completion queue and one shared receive queue. The
// benchmark runs it as a server (-s) and a client (-c), and the client prints
// the figures.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net/netip"
	"os"
	"runtime/debug"
	"time"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/cq"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/srq"
)

const (
	messageSize = 8
	// Before it falls idle, each of the first connections carries enough to touch
	// all of a ring. The others carry one message, to save time.
	greetings  = 260
	fullyUsed  = 1000
	timedFor   = 200 * time.Millisecond
	idleFor    = 2500 * time.Millisecond // until a ring has given its pages back
	batch      = 1000
	poolDepth  = 2 * greetings
	lastLength = 1 // of the message that ends the run
)

func main() {
	provider := flag.String("provider", "", "shm or iwarp")
	connections := flag.Int("connections", 1, "connections, of which one is busy")
	regions := flag.Int("regions", 1, "regions that are registered meanwhile")
	listen := flag.String("s", "", "be the server at this address")
	dial := flag.String("c", "", "be its client")
	flag.Parse()
	address := must(netip.ParseAddrPort(*listen + *dial))
	e := open(address.Addr(), *provider)
	if *listen != "" {
		e.serve(address, *connections)
		return
	}
	before := residentBytes()
	busy := e.connect(address, *connections)
	if *connections == fullyUsed { // the only run whose memory is reported
		time.Sleep(idleFor)
	}
	memory := (residentBytes() - before) / *connections
	roundTrip := timeEach(func() { e.send(busy, messageSize, 0); e.receive() })
	poll := timeEach(func() { e.cq.GetResults(e.results[:]) })
	fmt.Printf(`{"latency_us":%g,"poll_ns":%g,"bytes_per_connection":%d,"register_ns":%g}`+"\n",
		roundTrip/2000, poll, memory, e.timeRegistration(*regions))
	e.send(busy, lastLength, 0)
	e.receive()
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// timeEach returns the nanoseconds that f takes.
func timeEach(f func()) float64 {
	var start time.Time
	calls := -batch // the first batch warms up
	for ; calls <= 0 || time.Since(start) < timedFor; calls += batch {
		if calls == 0 {
			start = time.Now()
		}
		for range batch {
			f()
		}
	}
	return float64(time.Since(start)) / float64(calls)
}

// residentBytes counts shared pages in full, and leaves out the kernel's sockets.
func residentBytes() int {
	debug.FreeOSMemory()
	var size, pages int
	must(fmt.Sscan(string(must(os.ReadFile("/proc/self/statm"))), &size, &pages))
	return pages * os.Getpagesize()
}

type end struct {
	adapter *adapter.Adapter
	cq      *cq.CompletionQueue
	srq     *srq.SharedReceiveQueue
	buffer  []nd.SGE
	results [1]nd.Result
}

func open(local netip.Addr, provider string) *end {
	a := must(adapter.Open(local, adapter.WithProvider(provider)))
	e := &end{
		adapter: a,
		cq:      must(a.CreateCompletionQueue(cq.Config{Depth: 2 * poolDepth})),
		srq:     must(a.CreateSharedReceiveQueue(srq.Config{Depth: poolDepth})),
	}
	region, memory := must(a.CreateMemoryRegion()), make([]byte, messageSize)
	check(region.Register(memory, nd.MRAllowLocalWrite))
	e.buffer = []nd.SGE{{Buffer: memory, MemoryRegionToken: region.GetLocalToken()}}
	for range poolDepth {
		check(e.srq.Receive(nil, e.buffer))
	}
	return e
}

// A connection is the context of its queue pair.
type connection struct{ *qp.QueuePair }

func (e *end) newConnection() (*connection, *cm.Connector) {
	c := new(connection)
	c.QueuePair = must(e.adapter.CreateQueuePairWithSrq(e.srq,
		qp.Config{ReceiveCQ: e.cq, InitiatorCQ: e.cq, Context: c, InlineDataSize: messageSize}))
	return c, must(e.adapter.CreateConnector())
}

func (e *end) send(c *connection, length int, flags nd.OpFlags) {
	for {
		err := c.Send(nil, []nd.SGE{{Buffer: e.buffer[0].Buffer[:length]}}, flags|nd.OpInline|nd.OpSilentSuccess)
		if nd.StatusOf(err) != nd.NoMoreEntries {
			check(err)
			return
		}
	}
}

func (e *end) receive() *nd.Result {
	for e.cq.GetResults(e.results[:]) == 0 { //nolint:revive // spins
	}
	check(e.results[0].Err())
	check(e.srq.Receive(nil, e.buffer))
	return &e.results[0]
}

func greetingsOf(connection int) int {
	if connection < fullyUsed {
		return greetings
	}
	return 1
}

func (e *end) greet(c *connection, count int) {
	for range count - 1 {
		e.send(c, messageSize, nd.OpDefer)
	}
	e.send(c, messageSize, 0)
}

func (e *end) awaitGreeting(count int) {
	for range count {
		e.receive()
	}
}

// connect makes the connections, and returns the first.
func (e *end) connect(server netip.AddrPort, count int) (first *connection) {
	for i := range count {
		c, connector := e.newConnection()
		check(connector.Connect(context.Background(), c.QueuePair, server, cm.Params{}))
		check(connector.CompleteConnect(context.Background()))
		e.greet(c, greetingsOf(i))
		e.awaitGreeting(greetingsOf(i))
		if i == 0 {
			first = c
		}
	}
	return first
}

func (e *end) serve(address netip.AddrPort, count int) {
	listener := must(e.adapter.CreateListener())
	check(listener.Bind(address))
	check(listener.Listen(0))
	for i := range count {
		c, connector := e.newConnection()
		check(listener.GetConnectionRequest(context.Background(), connector))
		check(connector.Accept(context.Background(), c.QueuePair, cm.Params{}))
		e.awaitGreeting(greetingsOf(i))
		e.greet(c, greetingsOf(i))
	}
	for length := 0; length != lastLength; {
		result := e.receive()
		c, _ := result.QueuePairContext.(*connection)
		length = result.BytesTransferred
		e.send(c, length, 0)
	}
}

func (e *end) timeRegistration(others int) float64 {
	memory := make([]byte, 4096)
	for range others {
		check(must(e.adapter.CreateMemoryRegion()).Register(memory, nd.MRAllowRemoteWrite))
	}
	region := must(e.adapter.CreateMemoryRegion())
	debug.FreeOSMemory() // collects what was built above before the clock starts
	return timeEach(func() {
		check(region.Register(memory, nd.MRAllowRemoteWrite))
		check(region.Deregister())
	})
}
