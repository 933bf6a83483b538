package conformance

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/netdirect-go/netdirect/cq"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/srq"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestClosingInAnyOrderBesideOtherCalls(t *testing.T) {
	fixture.EachAlone(t, func(t *testing.T, target fixture.Target) {
		for seed := range rounds(target, 24, 6) {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
				b := newBustle(t, target)
				objects := slices.Repeat(b.objects, 2)
				random := rand.New(rand.NewPCG(uint64(seed), 0))
				random.Shuffle(len(objects), func(i, j int) { objects[i], objects[j] = objects[j], objects[i] })
				if seed%4 == 0 { // in the other runs an adapter closes late, or it would hide all other orders
					objects = append([]io.Closer{b.nodes[0].Adapter}, objects...)
				}
				objects = append(objects, b.nodes[0].Adapter, b.nodes[1].Adapter, b.nodes[0].Adapter)

				closers := 1 + seed%3
				var waits []func() error
				for first := range closers {
					waits = append(waits, fixture.Go(t, func() (err error) {
						for i := first; i < len(objects); i += closers {
							err = errors.Join(err, objects[i].Close())
							runtime.Gosched()
						}
						return err
					}))
				}
				for _, wait := range waits {
					must(t, wait())
				}
				for name, wait := range b.workers {
					if err := wait(); err == nil || errors.Is(err, context.DeadlineExceeded) || nd.StatusOf(err) == nd.Unsuccessful {
						t.Errorf("%s ended with %v, want an error of the SDK", name, err)
					}
				}
				for name, ov := range b.pending {
					if errors.Is(ov.Err(), nd.Pending) {
						t.Errorf("%s is still pending", name)
					}
				}
			})
		}
	})
}

func TestAdaptersCloseClosesEverythingItMade(t *testing.T) {
	fixture.EachAlone(t, func(t *testing.T, target fixture.Target) {
		end, _ := fixture.Pair(t, target, qp.Config{})
		a, ctx := end.Adapter, fixture.Context(t)
		shared, region, listener := end.NewSRQ(srq.Config{}), end.Zeros(1).Region, end.Listen(0)
		must(t, a.Close())
		for call, err := range map[string]error{
			"Query":                    errorOf(a.Query()),
			"QueryAddressList":         errorOf(a.QueryAddressList()),
			"CreateCompletionQueue":    errorOf(a.CreateCompletionQueue(cq.Config{})),
			"CreateSharedReceiveQueue": errorOf(a.CreateSharedReceiveQueue(srq.Config{})),
			"CreateQueuePair":          errorOf(a.CreateQueuePair(end.Config())),
			"CreateMemoryRegion":       errorOf(a.CreateMemoryRegion()),
			"CreateMemoryWindow":       errorOf(a.CreateMemoryWindow()),
			"CreateConnector":          errorOf(a.CreateConnector()),
			"CreateListener":           errorOf(a.CreateListener()),
			"Wait":                     errorOf(end.ReceiveCQ.Wait(ctx, make([]nd.Result, 1))),
			"GetNotifyAffinity":        errorOf(end.ReceiveCQ.GetNotifyAffinity()),
			"Send":                     end.Send(nil, nil, 0),
			"Receive":                  shared.Receive(nil, nil),
			"Modify":                   shared.Modify(1, 0),
			"Register":                 region.Register([]byte{0}, 0),
			"Deregister":               region.Deregister(),
			"Disconnect":               end.Connector.Disconnect(ctx),
			"GetPeerAddress":           errorOf(end.Connector.GetPeerAddress()),
			"Bind":                     listener.Bind(end.AnyPort()),
			"Listen":                   listener.Listen(0),
		} {
			want(t, err, nd.InvalidHandle, call+":", "is closed")
		}
	})
}

func TestClosingAQueueEndsTheQueuePairsThatUseIt(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		shared, clients, servers := sharing(t, target, srq.Config{}, 2)
		must(t, clients[0].Receive("in", nil))
		must(t, clients[0].InitiatorCQ.Close())
		clients[0].Expect(canceled(opReceive, "in"))
		want(t, clients[0].Err(), nd.Canceled, "completion queue was closed")
		want(t, clients[0].Receive(nil, nil), nd.InvalidHandle, "completion queue is closed")
		want(t, servers[0].AwaitEnd(), nd.ConnectionDisconnected)

		must(t, shared.Close())
		want(t, servers[1].Err(), nd.Canceled, "shared receive queue was closed")
		want(t, clients[1].AwaitEnd(), nd.ConnectionDisconnected)
	})
}
