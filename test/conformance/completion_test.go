package conformance

import (
	"strconv"
	"testing"

	"github.com/netdirect-go/netdirect/cq"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestEachQueueKeepsItsOrderOnASharedCompletionQueue(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		const pairs, count = 2, 16
		node := fixture.Open(t, target)
		queue, source := node.NewCQ(0), node.Filled(1, 64*kib)
		type stream struct {
			Pair      any
			Initiator bool
		}
		got, expected := map[stream][]nd.Result{}, map[stream][]nd.Result{}
		file := func(into map[stream][]nd.Result, pair any, result nd.Result) {
			result.QueuePairContext = pair
			key := stream{pair, result.RequestType != opReceive}
			into[key] = append(into[key], result)
		}
		for pair := range pairs {
			from := node.NewEnd(qp.Config{ReceiveCQ: queue, InitiatorCQ: queue, Context: pair})
			to := node.NewEnd(qp.Config{ReceiveCQ: queue, InitiatorCQ: queue, Context: ^pair})
			fixture.Join(from, to)
			sink := node.Zeros(64 * kib)
			for i := range count {
				// A long Read and then a short Send, which must not overtake it.
				must(t, to.Receive(i, nil))
				must(t, from.Read(i, sink.All(), source.At(0), source.Token(), 0))
				must(t, from.Send(i, nil, 0))
				file(expected, ^pair, received(i, 0))
				file(expected, pair, done(opRead, i))
				file(expected, pair, sent(i))
			}
		}
		for _, result := range fixture.Take(t, queue, pairs*count*3) {
			file(got, result.QueuePairContext, result)
		}
		fixture.Equal(t, "results", got, expected)
	})
}

func TestGetResultsTakesNoMoreThanFits(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		end := fixture.Open(t, target).NewEnd(qp.Config{})
		for i := range 5 {
			must(t, end.Receive(i, nil))
		}
		must(t, end.Flush())
		var counts []int
		for _, room := range []int{0, 2, 4, 4} {
			counts = append(counts, end.ReceiveCQ.GetResults(make([]nd.Result, room)))
		}
		fixture.Equal(t, "counts", counts, []int{0, 2, 3, 0})
	})
}

func TestOverrunEndsTheQueueAndItsQueuePairs(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		const depth = 4
		node := fixture.Open(t, target)
		queue := node.NewCQ(depth)
		client, server := fixture.Open(t, target).NewEnd(qp.Config{}), node.NewEnd(qp.Config{ReceiveCQ: queue})
		bystander, itsPeer := node.NewEnd(qp.Config{InitiatorCQ: queue}), client.NewEnd(qp.Config{})
		fixture.Join(client, server)
		fixture.Join(itsPeer, bystander)
		alarm := notify(t, queue, nd.NotifyErrors)

		deliver(t, client, server, depth, 0)
		queue.GetResults(nil)
		must(t, queue.Err())
		must(t, server.Receive(depth, nil))
		must(t, client.Send(nil, nil, 0))
		// A device may hold more than was asked for, and then only a poll shows the overrun.
		fixture.Eventually(t, func() error {
			if queue.GetResults(nil); queue.Err() == nil {
				return nd.Pending
			}
			return nil
		})

		want(t, outcome(t, alarm), nd.BufferOverflow, "overran", strconv.Itoa(depth), "as deep as")
		want(t, queue.Notify(fixture.Context(t), nd.NotifyAny), nd.BufferOverflow)
		for _, victim := range []*fixture.End{server, bystander} {
			want(t, victim.AwaitEnd(), nd.BufferOverflow, "overran")
			want(t, victim.Send(nil, nil, 0), nd.BufferOverflow, "overran")
		}
		want(t, itsPeer.AwaitEnd(), nd.ConnectionDisconnected)
		want(t, errorOf(node.Adapter.CreateQueuePair(server.Config())), nd.BufferOverflow)
		for i := range depth {
			server.Expect(received(i, 0))
		}
		want(t, errorOf(queue.Wait(fixture.Context(t), make([]nd.Result, 1))), nd.BufferOverflow)
	})
}

func TestSilentRequestsNeedNoRoomInTheCompletionQueue(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		const depth = 256
		node := fixture.Open(t, target)
		client, server := node.NewEnd(qp.Config{InitiatorCQ: node.NewCQ(1), InitiatorQueueDepth: depth}), node.NewEnd(qp.Config{})
		fixture.Join(client, server)
		source, sink := node.Filled(1, 8), node.Zeros(8)
		for range depth - 1 {
			must(t, client.Write(nil, source.All(), sink.At(0), sink.Token(), nd.OpSilentSuccess))
		}
		fixture.Ping(client, server)
		must(t, client.InitiatorCQ.Err())
	})
}

func TestResizeKeepsWhatTheQueueHolds(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		node := fixture.Open(t, target)
		queue, limit := node.NewCQ(4), node.Info.MaxCompletionQueueDepth
		want(t, queue.Resize(0), nd.InvalidParameter, "minimum of 1")
		want(t, queue.Resize(limit+1), nd.InvalidParameter, strconv.Itoa(limit+1), strconv.Itoa(limit))
		if !target.Has(fixture.ResizesCQ) {
			want(t, queue.Resize(8), nd.NotSupported, "create it at its full depth")
			return
		}
		client, server := node.NewEnd(qp.Config{}), node.NewEnd(qp.Config{ReceiveCQ: queue})
		fixture.Join(client, server)
		deliver(t, client, server, 3, 0)
		want(t, queue.Resize(2), nd.BufferOverflow, "depth of 2", "3 results")
		must(t, queue.Resize(3))
		must(t, queue.Resize(40))
		fixture.Equal(t, "Depth", queue.Config().Depth, 40)
		deliver(t, client, server, 37, 0)
		for _, count := range []int{3, 37} {
			for i := range count {
				server.Expect(received(i, 0))
			}
		}
	})
}

// A provider may answer the peer a moment before it announces its own results.
func TestResizeCountsEveryResultThatThePeerKnowsOf(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		if !target.Has(fixture.ResizesCQ) {
			want(t, fixture.Open(t, target).NewCQ(4).Resize(1), nd.NotSupported)
			return
		}
		client, server := fixture.Pair(t, target, qp.Config{})
		for range rounds(target, 2000, 20) {
			for i := range 2 {
				must(t, server.Receive(i, nil))
				must(t, client.Send(i, nil, nd.OpSilentSuccess|nd.OpDefer))
			}
			arrive(t, client, server)
			want(t, server.ReceiveCQ.Resize(1), nd.BufferOverflow, "2 results")
			server.Expect(received(0, 0), received(1, 0))
		}
	})
}

func TestResizeUnderTrafficLosesNothing(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		const burst = 16
		client, server := fixture.Pair(t, target, qp.Config{})
		status := nd.NotSupported
		if target.Has(fixture.ResizesCQ) {
			status = nd.Success
		}
		for round := range rounds(target, 50, 10) {
			wait := fixture.Go(t, func() (err error) {
				for i, queue := range []*cq.CompletionQueue{server.ReceiveCQ, client.InitiatorCQ, server.ReceiveCQ} {
					if err = queue.Resize(burst << ((round + i) % 5)); err != nil {
						break
					}
				}
				return err
			})
			for i := range burst {
				must(t, server.Receive(i, nil))
				must(t, client.Send(i, nil, 0))
			}
			for i := range burst {
				client.Expect(sent(i))
				server.Expect(received(i, 0))
			}
			want(t, wait(), status)
		}
	})
}

func TestAffinityIsAHintThatAQueueMayNotSupport(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		node, config := fixture.Open(t, target), cq.Config{Depth: 8, Affinity: nd.Affinity{Mask: 1}}
		queue, err := node.Adapter.CreateCompletionQueue(config)
		must(t, err)
		fixture.Equal(t, "Config", queue.Config(), config)
		if affinity, err := queue.GetNotifyAffinity(); err != nil {
			want(t, err, nd.NotSupported)
		} else if affinity.Mask == 0 {
			t.Error("the affinity names no processor")
		}
		client, server := node.NewEnd(qp.Config{}), node.NewEnd(qp.Config{ReceiveCQ: queue})
		fixture.Join(client, server)
		ov := notify(t, queue, nd.NotifyAny)
		deliver(t, client, server, 1, 0)
		must(t, outcome(t, ov))
	})
}
