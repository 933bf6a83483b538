package conformance

import (
	"runtime"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/cq"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/srq"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestPostsAndPollsDoNotAllocate(t *testing.T) {
	fixture.EachAlone(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{InlineDataSize: 64})
		shared := server.NewSRQ(srq.Config{})
		sharer, itsServer := client.NewEnd(qp.Config{}), server.NewEndOn(shared, qp.Config{})
		fixture.Join(sharer, itsServer)
		full := client.NewEnd(qp.Config{ReceiveQueueDepth: 1})
		must(t, full.Receive(nil, nil))

		local, remote, window := client.Zeros(64), server.Zeros(64), client.NewWindow()
		here, there := local.Region.GetLocalToken(), remote.Region.GetLocalToken()
		request, ctx := new(int), fixture.Context(t)
		var results [1]nd.Result
		var notify nd.Overlapped
		check := func(err error) {
			if err != nil {
				t.Fatal(err)
			}
		}
		poll := func(queue *cq.CompletionQueue) {
			for polls := 1; queue.GetResults(results[:]) == 0; polls++ {
				check(ctx.Err())
				runtime.Gosched()
				// AllocsPerRun leaves one processor. On Windows, Go would then look at the network once
				// in 10 ms, and the runs would last long enough to count what timers allocate.
				if polls%100 == 0 {
					time.Sleep(time.Microsecond)
				}
			}
			check(results[0].Err())
		}
		// The SGEs are literals, which must stay on the stack.
		send := func(flags nd.OpFlags) {
			check(server.Receive(request, []nd.SGE{{Buffer: remote.Bytes, MemoryRegionToken: there}}))
			check(client.Send(request, []nd.SGE{{Buffer: local.Bytes, MemoryRegionToken: here}}, flags))
			if flags&nd.OpSilentSuccess == 0 {
				poll(client.InitiatorCQ)
			}
			poll(server.ReceiveCQ)
		}
		steps := map[string]func(){
			"an empty poll": func() { client.ReceiveCQ.GetResults(results[:]) },
			"Send":          func() { send(0) },
			"inline Send":   func() { send(nd.OpInline) },
			"deferred Send": func() { send(nd.OpDefer) },
			"silent Send":   func() { send(nd.OpSilentSuccess); send(0) },
			"Write": func() {
				check(client.Write(request, []nd.SGE{{Buffer: local.Bytes, MemoryRegionToken: here}}, remote.At(0), remote.Token(), 0))
				poll(client.InitiatorCQ)
			},
			"Read": func() {
				check(client.Read(request, []nd.SGE{{Buffer: local.Bytes, MemoryRegionToken: here}}, remote.At(0), remote.Token(), 0))
				poll(client.InitiatorCQ)
			},
			"shared Receive": func() {
				check(shared.Receive(request, []nd.SGE{{Buffer: remote.Bytes, MemoryRegionToken: there}}))
				check(sharer.Send(request, nil, 0))
				poll(sharer.InitiatorCQ)
				poll(itsServer.ReceiveCQ)
			},
			"Notify": func() {
				if err := server.ReceiveCQ.NotifyAsync(nd.NotifyAny, &notify); nd.StatusOf(err) != nd.Pending {
					t.Fatal(err)
				}
				check(server.Receive(request, nil))
				check(client.Send(request, nil, 0))
				for nd.StatusOf(server.ReceiveCQ.GetOverlappedResult(&notify, false)) == nd.Pending {
					check(ctx.Err())
					time.Sleep(time.Microsecond) // so that only the provider's own goroutine delivers
				}
				poll(client.InitiatorCQ)
				poll(server.ReceiveCQ)
			},
			"a post to a full queue": func() {
				if nd.StatusOf(full.Receive(request, nil)) != nd.NoMoreEntries {
					t.Fatal("the queue is not full")
				}
			},
		}
		if target.Has(fixture.WindowTiedToPair) { // otherwise a Bind is a registration
			steps["Bind and Invalidate"] = func() {
				check(client.Bind(request, local.Region, window, local.Bytes, nd.OpAllowRead))
				check(client.Invalidate(request, window, 0))
				poll(client.InitiatorCQ)
				poll(client.InitiatorCQ)
			}
		}
		if target.Has(fixture.Extended) {
			for name, counter := range map[string]fixture.Buffer{
				"atomics":                server.Register(make([]byte, word), nd.MRAllowRemoteAtomic),
				"atomics on lent memory": server.Lendable(word, nd.MRAllowRemoteAtomic),
			} {
				steps[name] = func() {
					check(client.FetchAndAdd(request, []nd.SGE{{Buffer: local.Bytes[:word], MemoryRegionToken: here}}, counter.At(0), counter.Token(), 1, 0))
					check(client.CompareAndSwap(request, []nd.SGE{{Buffer: local.Bytes[:word], MemoryRegionToken: here}}, counter.At(0), counter.Token(), 1, 0, 0))
					poll(client.InitiatorCQ)
					poll(client.InitiatorCQ)
				}
			}
			steps["WriteWithImmediate"] = func() {
				check(server.Receive(request, nil))
				check(client.WriteWithImmediate(request, []nd.SGE{{Buffer: local.Bytes, MemoryRegionToken: here}}, remote.At(0), remote.Token(), 1, 0))
				poll(client.InitiatorCQ)
				poll(server.ReceiveCQ)
			}
		}
		for name, step := range steps {
			// The count is the whole process's. What a step allocates shows in every batch, and
			// what another goroutine allocates now and then does not.
			allocations := testing.AllocsPerRun(100, step)
			for batch := 1; batch < 3 && allocations != 0; batch++ {
				allocations = testing.AllocsPerRun(100, step)
			}
			if allocations != 0 {
				t.Errorf("%s allocates %v times", name, allocations)
			}
		}
	})
}
