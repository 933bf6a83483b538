package ndnet

import (
	"runtime"
	"testing"
)

func TestQueuesGrowOnceTheProcessorsAreUsedUp(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	client, _ := pipe(t)
	g := newConnGroup(client.adapter, 0)
	defer g.close()
	for range 5*connsPerQueue + 1 {
		must(t, g.add(new(conn)))
	}
	if len(g.queues) != 2 {
		t.Errorf("four processors have %d queues, want 2", len(g.queues))
	}
	for _, q := range g.queues {
		if depth, members := q.cq.Config().Depth, len(q.members); depth < members*resultsPerConn || members > 3*connsPerQueue {
			t.Errorf("a queue of depth %d has %d of the %d connections", depth, members, g.conns)
		}
	}
}
