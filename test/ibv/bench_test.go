package ibv

import (
	"testing"

	"github.com/netdirect-go/netdirect/cq"
	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// exchange returns a function that posts one request of each kind, and polls
// for their results.
func exchange(t fixture.T, target fixture.Target) func() {
	client, server := fixture.Pair(t, target, qp.Config{InlineDataSize: 8})
	near, far := client.Zeros(8).All(), server.Zeros(8)
	inbox, at, token := far.All(), far.At(0), far.Token()
	context, results := new(int), make([]nd.Result, 1)
	ctx := fixture.Context(t)
	poll := func(queue *cq.CompletionQueue) {
		for queue.GetResults(results) == 0 {
			fixture.Must(t, ctx.Err())
		}
		fixture.Must(t, results[0].Err())
	}
	return func() {
		fixture.Must(t, server.Receive(context, inbox))
		fixture.Must(t, client.Write(context, near, at, token, nd.OpSilentSuccess|nd.OpDefer))
		fixture.Must(t, client.Read(context, near, at, token, 0))
		fixture.Must(t, client.Send(context, near, nd.OpInline|nd.OpReadFence))
		poll(client.InitiatorCQ)
		poll(client.InitiatorCQ)
		poll(server.ReceiveCQ)
	}
}

func BenchmarkPostAndPoll(b *testing.B) {
	for _, address := range testenv.NeedDevices(b) {
		target := fixture.DeviceTarget(address)
		b.Run(target.Name, func(b *testing.B) {
			run := exchange(b, target)
			b.ReportAllocs()
			for b.Loop() {
				run()
			}
		})
	}
}
