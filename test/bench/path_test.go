//go:build linux

package main

import (
	"testing"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// BenchmarkPath has one goroutine play both ends, so it shows the processor time
// and the allocations of a message, from post to result, with no other core involved.
func BenchmarkPath(b *testing.B) {
	for _, target := range fixture.Targets() {
		if target.Name != "shm" && target.Name != "iwarp" {
			continue
		}
		b.Run(target.Name+"/single", func(b *testing.B) { path(b, target, 1) })
		b.Run(target.Name+"/chain", func(b *testing.B) { path(b, target, 64) })
		b.Run(target.Name+"/exchange", func(b *testing.B) { exchange(b, target) })
	}
}

func path(b *testing.B, target fixture.Target, chain int) {
	client, server := fixture.Pair(b, target, qp.Config{InlineDataSize: 8, InitiatorQueueDepth: 128, ReceiveQueueDepth: chain})
	message, inbox := client.Zeros(8).All(), server.Zeros(8).All()
	context, results := new(int), make([]nd.Result, chain)
	b.ReportAllocs()
	b.ResetTimer()
	for sent := 0; sent < b.N; sent += chain {
		for i := range chain {
			flags := nd.OpInline
			if i < chain-1 {
				flags |= nd.OpDefer | nd.OpSilentSuccess
			}
			if err := server.Receive(context, inbox); err != nil {
				b.Fatal(err)
			}
			if err := client.Send(context, message, flags); err != nil {
				b.Fatal(err)
			}
		}
		for taken := 0; taken < chain; {
			taken += server.ReceiveCQ.GetResults(results)
		}
		for client.InitiatorCQ.GetResults(results) == 0 { //nolint:revive // spins
		}
		if results[0].Status != nd.Success {
			b.Fatal(client.Err())
		}
	}
}

// exchange has the ends take turns, with silent Sends.
func exchange(b *testing.B, target fixture.Target) {
	client, server := fixture.Pair(b, target, qp.Config{InlineDataSize: 8})
	fixture.Ping(client, server)
	ends, buffers := [2]*fixture.End{client, server}, [2][]nd.SGE{client.Zeros(8).All(), server.Zeros(8).All()}
	context, results := new(int), make([]nd.Result, 1)
	b.ReportAllocs()
	b.ResetTimer()
	for i := range b.N {
		from, to := i%2, 1-i%2
		if err := ends[to].Receive(context, buffers[to]); err != nil {
			b.Fatal(err)
		}
		if err := ends[from].Send(context, buffers[from], nd.OpInline|nd.OpSilentSuccess); err != nil {
			b.Fatal(err)
		}
		for ends[to].ReceiveCQ.GetResults(results) == 0 { //nolint:revive // spins
		}
		if results[0].Status != nd.Success {
			b.Fatal(ends[to].Err())
		}
	}
}
