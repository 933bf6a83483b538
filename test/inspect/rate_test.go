package inspect

import (
	"net/netip"
	"runtime"
	"testing"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestARateIsKeptOrRefusedButNeverIgnored(t *testing.T) {
	fixture.Each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Ends(t, target, qp.Config{})
		listener := server.Listen(0)
		connect := func(rate nd.Rate) error {
			return client.Connector.Connect(fixture.Context(t), client.QueuePair, listener.Address, cm.Params{Rate: rate})
		}
		fixture.Want(t, connect(63), nd.InvalidParameter, "unknown (code 63)")

		capped := cm.Params{Rate: nd.Rate2_5}
		const rxe = 0xffffff
		isCard := target.Transport == fixture.RoCE && client.Info.VendorId != rxe
		if isCard || target.Provider == "iwarp" && runtime.GOOS == "linux" {
			fixture.JoinWith(client, server, capped, capped)
		} else {
			fixture.Want(t, connect(capped.Rate), nd.NotSupported, target.Provider, "2.5 Gb/s")
			request := fixture.Request(client, server, listener, cm.Params{})
			fixture.Want(t, server.Connector.Accept(fixture.Context(t), server.QueuePair, capped), nd.NotSupported)
			fixture.Finish(client, server, request, cm.Params{}) // neither refusal has spent anything
		}
		exchange(t, client, server)
	})
}

// BenchmarkCappedRate streams Sends over iwarp, and reports the rate that arrives.
func BenchmarkCappedRate(b *testing.B) {
	const size, window = 1 << 20, 8
	target := fixture.Target{Provider: "iwarp", Address: netip.MustParseAddr("127.0.0.1")}
	for name, rate := range map[string]nd.Rate{"2.5": nd.Rate2_5, "5": nd.Rate5, "uncapped": nd.RatePort} {
		b.Run(name, func(b *testing.B) {
			client, server := fixture.Ends(b, target, qp.Config{})
			fixture.JoinWith(client, server, cm.Params{Rate: rate}, cm.Params{})
			out, in := client.Filled(1, size), server.Zeros(size)
			b.ResetTimer()
			for posted, done := 0, 0; done < b.N; done++ {
				for ; posted < min(done+window, b.N); posted++ {
					fixture.Must(b, server.Receive("in", in.All()))
					fixture.Must(b, client.Send("out", out.All(), 0))
				}
				client.Expect(fixture.Sent("out"))
				server.Expect(fixture.Received("in", size))
			}
			b.ReportMetric(float64(b.N)*size*8/1e9/b.Elapsed().Seconds(), "Gb/s")
		})
	}
}
