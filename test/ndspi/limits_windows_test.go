package ndspi

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"unsafe"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/internal/ndabi"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/srq"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

const callerData, calleeData = 56, 148

// shrink gives the vendor queues of at most depth entries, one SGE, one Read at a
// time, padded private data, and nothing that is optional. It over-allocates nothing.
func (v *vendor) shrink(depth uint32) {
	v.hook(adapters, func(a arguments, next handler) nd.Status {
		status, info := next(a), at[ndabi.AdapterInfo](a[1])
		info.MaxInitiatorSge, info.MaxReceiveSge, info.MaxReadSge, info.MaxInlineDataSize = 1, 1, 1, 0
		info.MaxInboundReadLimit, info.MaxOutboundReadLimit = 1, 1
		info.MaxInitiatorQueueDepth, info.MaxReceiveQueueDepth, info.MaxCompletionQueueDepth = depth, depth, depth
		info.MaxSharedReceiveQueueDepth, info.MaxWindowSize = 0, 0
		info.MaxCallerData, info.MaxCalleeData = callerData, calleeData
		info.AdapterFlags = nd.AdapterLoopbackConnections | 0xfff00000 // and bits of the vendor's own
		return status
	}, ndabi.AdapterQuery)
	v.limit(method{adapters, ndabi.AdapterCreateCompletionQueue}, map[int]uint32{3: depth})
	v.limit(method{adapters, ndabi.AdapterCreateQueuePair}, map[int]uint32{5: depth, 6: depth, 7: 1, 8: 1, 9: 0})
	v.limit(method{connectors, ndabi.ConnectorConnect}, map[int]uint32{4: 1, 5: 1, 7: callerData})
	v.limit(method{connectors, ndabi.ConnectorAccept}, map[int]uint32{2: 1, 3: 1, 5: calleeData})
	for _, index := range []ndabi.Method{ndabi.QPSend, ndabi.QPReceive, ndabi.QPRead, ndabi.QPWrite} {
		v.limit(method{pairs, index}, map[int]uint32{3: 1})
	}
	v.fail(cqs, nd.NotSupported, ndabi.CQResize, ndabi.CQGetNotifyAffinity)
	v.hook(connectors, func(a arguments, next handler) nd.Status {
		size := at[uint32](a[2])
		clear(unsafe.Slice(at[byte](a[1]), *size))
		fits := *size >= calleeData
		status := next(a)
		if *size = calleeData; status == nd.Success && !fits {
			return nd.BufferOverflow
		}
		return status
	}, ndabi.ConnectorGetPrivateData)
	v.keepSilentSlots()
}

// limit fails the test for an argument above its limit.
func (v *vendor) limit(m method, limits map[int]uint32) {
	v.hook(m.class, func(a arguments, next handler) nd.Status {
		for i, limit := range limits {
			if uint32(a[i]) > limit {
				v.t.Errorf("argument %d of the %s's method %d is %d, above the limit of %d", i, m.class.name, m.index, uint32(a[i]), limit)
			}
		}
		return next(a)
	}, m.index)
}

// keepSilentSlots frees a slot of the initiator queue only when its result, or a later
// one, is taken, as cards do. A post to a full queue fails the test.
func (v *vendor) keepSilentSlots() {
	type queue struct {
		depth    int
		contexts []uintptr
	}
	var mu sync.Mutex
	type origin struct{ cq, pairContext uintptr }
	byObject, byOrigin := map[uintptr]*queue{}, map[origin]*queue{}
	v.hook(adapters, func(a arguments, next handler) nd.Status {
		status, q := next(a), &queue{depth: int(uint32(a[6]))}
		mu.Lock()
		defer mu.Unlock()
		byObject[*at[uintptr](a[10])], byOrigin[origin{a[3], a[4]}] = q, q
		return status
	}, ndabi.AdapterCreateQueuePair)
	v.hook(pairs, func(a arguments, next handler) nd.Status {
		mu.Lock()
		defer mu.Unlock()
		q := byObject[a[0]]
		if len(q.contexts) == q.depth {
			v.t.Errorf("a post to an initiator queue that is full at %d", q.depth)
			return nd.NoMoreEntries
		}
		status := next(a)
		if status == nd.Success {
			q.contexts = append(q.contexts, a[1])
		}
		return status
	}, ndabi.QPSend, ndabi.QPRead, ndabi.QPWrite, ndabi.QPBind, ndabi.QPInvalidate)
	v.hookResults(func(cq uintptr, result *ndabi.Result) {
		mu.Lock()
		defer mu.Unlock()
		if q := byOrigin[origin{cq, result.QueuePairContext}]; result.RequestType != nd.RequestTypeReceive {
			q.contexts = q.contexts[slices.Index(q.contexts, result.RequestContext)+1:]
		}
	})
}

// hookResults shows change each result before ndspi sees it.
func (v *vendor) hookResults(change func(cq uintptr, result *ndabi.Result)) {
	v.hook(cqs, func(a arguments, next handler) nd.Status {
		count := next(a)
		results := unsafe.Slice(at[ndabi.Result](a[1]), count)
		for i := range results {
			change(a[0], &results[i])
		}
		return count
	}, ndabi.CQGetResults)
}

func eachSmallVendor(t *testing.T, test func(*testing.T, *vendor)) {
	for _, depth := range []uint32{2, 3, 16} {
		t.Run(fmt.Sprint("depth ", depth), func(t *testing.T) {
			v := newVendor(t)
			v.shrink(depth)
			test(t, v)
		})
	}
}

func TestEveryRequestWorksWithinSmallLimits(t *testing.T) {
	eachSmallVendor(t, func(t *testing.T, v *vendor) { useEveryRequest(t, v.target) })
}

func TestQueuesHoldAsMuchAsQuerySays(t *testing.T) {
	eachSmallVendor(t, func(t *testing.T, v *vendor) {
		client, server := fixture.Pair(t, v.target, qp.Config{})
		depth := min(client.Info.MaxInitiatorQueueDepth, client.Info.MaxCompletionQueueDepth)
		for range 3 {
			for i := range depth {
				must(t, server.Receive(i, nil))
				must(t, client.Send(i, nil, 0))
			}
			for i := range depth {
				server.Expect(fixture.Received(i, 0))
			}
			for i := range depth {
				client.Expect(fixture.Sent(i))
			}
		}
	})
}

// More queue pairs share the completion queue than it has entries for hidden results.
func TestSilentRequestsNeverJamSmallQueues(t *testing.T) {
	const size, pairCount = 60, 3
	eachSmallVendor(t, func(t *testing.T, v *vendor) {
		near, far := fixture.Open(t, v.target), fixture.Open(t, v.target)
		queue, source, sink := near.NewCQ(1), near.Filled(1, pairCount*size), far.Zeros(pairCount*size)
		var clients, servers [pairCount]*fixture.End
		for i := range pairCount {
			clients[i], servers[i] = near.NewEnd(qp.Config{InitiatorCQ: queue}), far.NewEnd(qp.Config{})
			fixture.Join(clients[i], servers[i])
		}
		for i := range len(source.Bytes) {
			postWhenThereIsRoom(t, func() error {
				return clients[i%pairCount].Write(nil, source.SGEs(i, i+1), sink.At(i), sink.Token(), nd.OpSilentSuccess)
			})
		}
		for i, client := range clients {
			must(t, servers[i].Receive("last", nil))
			postWhenThereIsRoom(t, func() error { return client.Send("last", nil, 0) })
			client.Expect(fixture.Sent("last"))
			servers[i].Expect(fixture.Received("last", 0))
		}
		fixture.SameBytes(t, "what was written", sink.Bytes, source.Bytes)
	})
}

func TestWhatTheVendorLacksIsRefused(t *testing.T) {
	v := newVendor(t)
	v.shrink(16)
	node := fixture.Open(t, v.target)
	fixture.Equal(t, "AdapterFlags", node.Info.AdapterFlags, nd.AdapterLoopbackConnections)
	_, err := node.Adapter.CreateSharedReceiveQueue(srq.Config{})
	want(t, err, nd.NotSupported, "no shared receive queues")
	queue := node.NewCQ(4)
	want(t, queue.Resize(8), nd.NotSupported)
	_, err = node.Adapter.CreateQueuePair(qp.Config{ReceiveCQ: queue, InitiatorCQ: queue, InitiatorQueueDepth: 16})
	want(t, err, nd.InvalidParameter6, "16", "15")
}

func TestAnAdapterTooSmallToWorkDoesNotOpen(t *testing.T) {
	v := newVendor(t)
	v.shrink(1)
	_, err := adapter.Open(v.target.Address, v.target.Options()...)
	want(t, err, nd.NotSupported, "depth 1", "must reach 2")
}
