package faults

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/test/internal/fixture"
	"github.com/netdirect-go/netdirect/test/internal/traffic"
)

// One connection has rounds under way, one is idle, and one has more to send than
// the way holds. None may end, though the stop outlasts the keep-alive.
func TestStoppedPeerIsNotSilentAndCarriesOn(t *testing.T) {
	eachProviderAtOnce(t, func(t *testing.T, target fixture.Target) {
		node, sleeper := open(t, target), startPuppet(t, target)
		other, address := bystander(t, node), sleeper.listen(orderServe)
		busy, idle := dialFlow(t, node, address, traffic.Style{Alloc: true}), dialFlow(t, node, address, traffic.Style{})
		idle.works()
		stream := dialSource(t, node, sleeper.listen(orderSink))
		var enough atomic.Bool
		outcome := fixture.Go(t, func() error { return busy.Drive(t.Context(), func() bool { return !enough.Load() }) })
		busy.advances()

		sleeper.stop()
		stream.post()
		other.works()
		time.Sleep(2 * keepAlive)
		other.works()
		sleeper.resume()

		busy.advances()
		enough.Store(true)
		fixture.Must(t, outcome())
		idle.works()
		fixture.Equal(t, "Sends that succeeded", stream.results(), streamLength)
		var arrived int
		sleeper.hearNumbers(&arrived)
		fixture.Equal(t, "messages that arrived", arrived, streamLength)
	})
}
