package faults

import (
	"fmt"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestStatsExplainAStoppedPeer(t *testing.T) {
	eachProviderAtOnce(t, func(t *testing.T, target fixture.Target) {
		if target.IsDevice() { // It needs no help from a stopped process.
			return
		}
		node := open(t, target)
		stalled := func(post func(source), waits nd.Waits, oldest nd.RequestType) (source, *puppet) {
			t.Helper()
			sleeper := startPuppet(t, target)
			s := dialSource(t, node, sleeper.listen(orderSink))
			sleeper.stop()
			start := time.Now()
			post(s)
			fixture.Eventually(t, func() error {
				stats := s.Stats()
				// On iwarp, the first Sends have results, and the rest fill the queue.
				if stats.WaitsFor&^nd.WaitsForPoll != waits || stats.Oldest != oldest || stats.Stalled < 50*time.Millisecond || stats.Stalled > time.Since(start) {
					return fmt.Errorf("after %v, the stats are %+v", time.Since(start), stats)
				}
				return stats.Err
			})
			return s, sleeper
		}

		reader, _ := stalled(func(s source) {
			for range 10 {
				fixture.Must(t, s.Read(nil, s.Zeros(8).All(), 8, 1, 0))
			}
		}, nd.WaitsForPeer|nd.WaitsForReadLimit, nd.RequestTypeRead)
		fixture.Equal(t, "the Reads outstanding", reader.Stats().Initiator.Outstanding, 10)

		stream, sleeper := stalled(source.post, nd.WaitsForPeer|nd.WaitsForRoom, nd.RequestTypeSend)
		sleeper.resume()
		fixture.Equal(t, "Sends that succeeded", stream.results(), streamLength)
		stats := stream.Stats()
		fixture.Equal(t, "what it waits for at the end", stats.WaitsFor, 0)
		fixture.Equal(t, "Stalled at the end", stats.Stalled, 0)
	})
}
