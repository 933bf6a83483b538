package conformance

import (
	"strconv"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/srq"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// sharing connects count clients to servers that draw on one queue.
func sharing(t *testing.T, target fixture.Target, config srq.Config, count int) (shared *srq.SharedReceiveQueue, clients, servers []*fixture.End) {
	t.Helper()
	near, far := fixture.Open(t, target), fixture.Open(t, target)
	shared = far.NewSRQ(config)
	for i := range count {
		clients, servers = append(clients, near.NewEnd(qp.Config{})), append(servers, far.NewEndOn(shared, qp.Config{Context: i}))
		fixture.Join(clients[i], servers[i])
	}
	return shared, clients, servers
}

// replenish posts empty Receives with the contexts from and up to, but without, to.
func replenish(t *testing.T, shared *srq.SharedReceiveQueue, from, to int) {
	t.Helper()
	for i := from; i < to; i++ {
		must(t, shared.Receive(i, nil))
	}
}

func TestManyQueuePairsDrawOnOneSharedQueue(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		const pairs, messages, size = 4, 4, 20 * kib
		shared, clients, servers := sharing(t, target, srq.Config{Depth: pairs * messages}, pairs)
		pool := servers[0].Zeros(pairs * messages * size)
		for slot := range pairs * messages {
			must(t, shared.Receive(slot, pool.SGEs(slot*size, slot*size+100, (slot+1)*size)))
		}
		for message := range messages {
			for pair, client := range clients {
				must(t, client.Send(nil, client.Filled(pair*messages+message, size-pair).All(), 0))
			}
		}
		used := map[int]bool{}
		for pair, server := range servers {
			for message, result := range fixture.Take(t, server.ReceiveCQ, messages) {
				slot := result.RequestContext.(int)
				used[slot] = true
				fixture.Equal(t, "result", result,
					nd.Result{BytesTransferred: size - pair, QueuePairContext: pair, RequestContext: slot, RequestType: opReceive})
				fixture.SameBytes(t, "message", pool.Bytes[slot*size:][:size-pair], fixture.Pattern(pair*messages+message, size-pair))
			}
		}
		fixture.Equal(t, "Receives used", len(used), pairs*messages)
	})
}

func TestQueuePairWithASharedQueueTakesNoReceives(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		node := fixture.Open(t, target)
		shared := node.NewSRQ(srq.Config{})
		want(t, node.NewEndOn(shared, qp.Config{}).Receive(nil, nil), nd.InvalidDeviceRequest, "post the Receive there")
		want(t, errorOf(shared.GetNotifyAffinity()), nd.NotSupported)
	})
}

func TestSharedQueueNotifiesBelowItsThreshold(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		shared, clients, servers := sharing(t, target, srq.Config{Depth: 8, NotifyThreshold: 3}, 1)
		client, server := clients[0], servers[0]
		must(t, shared.Notify(fixture.Context(t))) // it is empty
		replenish(t, shared, 0, 4)
		for next := 0; next < 4; next += 2 {
			first, second := start(t, shared.NotifyAsync), start(t, shared.NotifyAsync)
			must(t, client.Send(nil, nil, 0))
			server.Expect(received(next, 0))
			want(t, first.Err(), nd.Pending)
			// Nobody polls for this one.
			must(t, client.Send(nil, nil, 0))
			must(t, outcome(t, first))
			must(t, outcome(t, second))
			server.Expect(received(next+1, 0))
			replenish(t, shared, next+4, next+6)
		}
	})
}

func TestSharedQueueWithoutAThresholdNeverNotifies(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		shared, clients, servers := sharing(t, target, srq.Config{}, 1)
		replenish(t, shared, 0, 1)
		ov := start(t, shared.NotifyAsync)
		must(t, clients[0].Send(nil, nil, 0))
		servers[0].Expect(received(0, 0))
		want(t, ov.Err(), nd.Pending)
		must(t, shared.Modify(0, 1))
		must(t, outcome(t, ov))
	})
}

func TestModifyKeepsThePostedReceives(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		shared, clients, servers := sharing(t, target, srq.Config{Depth: 4, MaxRequestSge: 1, NotifyThreshold: 2}, 1)
		limit := servers[0].Info.MaxSharedReceiveQueueDepth
		replenish(t, shared, 0, 3)
		want(t, shared.Modify(limit+1, 0), nd.InvalidParameter, strconv.Itoa(limit+1), strconv.Itoa(limit))
		want(t, shared.Modify(0, 5), nd.InvalidParameter, "threshold of 5", "depth of 4")
		want(t, shared.Modify(2, 0), nd.BufferOverflow, "depth of 2", "3 Receives")
		must(t, shared.Modify(3, 0))
		want(t, shared.Receive(3, nil), nd.NoMoreEntries, "depth of 3", "Modify")
		fixture.Equal(t, "Config", shared.Config(), srq.Config{Depth: 3, MaxRequestSge: 1, NotifyThreshold: 2})

		depth := 40
		if !target.Has(fixture.GrowsSRQ) {
			want(t, shared.Modify(depth, 0), nd.NotSupported)
			depth = 4
		}
		must(t, shared.Modify(depth, 0))
		replenish(t, shared, 3, depth)
		for i := range depth {
			must(t, clients[0].Send(nil, nil, 0))
			servers[0].Expect(received(i, 0))
		}
	})
}

func TestSendToAnEmptySharedQueueWaitsWhereItCan(t *testing.T) {
	fixture.EachWithStrict(t, func(t *testing.T, target fixture.Target) {
		shared, clients, servers := sharing(t, target, srq.Config{}, 1)
		client, server := clients[0], servers[0]
		message, inbox := client.Filled(1, 100), server.Zeros(100)
		must(t, client.Send("out", message.All(), 0))
		if !target.Has(fixture.SendWaits) {
			expectRefusal(t, client, opSend, nd.IOTimeout)
			return
		}
		// A Send that was made later has given up when this one still waits.
		impatient, itsPeer := client.NewEnd(qp.Config{}), server.NewEnd(qp.Config{})
		fixture.Join(impatient, itsPeer)
		must(t, impatient.Send(nil, nil, 0))
		expectRefusal(t, impatient, opSend, nd.IOTimeout)

		must(t, shared.Receive("late", inbox.All()))
		server.Expect(received("late", 100))
		client.Expect(sent("out"))
		fixture.SameBytes(t, "the message", inbox.Bytes, message.Bytes)
	})
}

func TestDisconnectReachesAPeerWhoseSharedQueueIsEmpty(t *testing.T) {
	fixture.EachWithStrict(t, func(t *testing.T, target fixture.Target) {
		_, clients, servers := sharing(t, target, srq.Config{}, 1)
		must(t, clients[0].Send(nil, nil, 0))
		time.Sleep(10 * time.Millisecond) // makes it likely that the Send waits at the peer; either order must pass
		must(t, clients[0].Close())
		must(t, clients[0].Connector.Close())
		_ = servers[0].AwaitEnd() // that it ends is the point
	})
}

func TestEndOfOneQueuePairLeavesTheSharedReceivesToOthers(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		shared, clients, servers := sharing(t, target, srq.Config{}, 3)
		replenish(t, shared, 0, 3)
		must(t, servers[0].Close())
		servers[0].ExpectNothing()

		must(t, clients[1].Send(nil, clients[1].Zeros(1).All(), 0))
		servers[1].Expect(failed(opReceive, 0, nd.DataOverrun))
		for i := 1; i < 3; i++ {
			must(t, clients[2].Send(nil, nil, 0))
			servers[2].Expect(received(i, 0))
		}
	})
}
