package hosts

import (
	"os/exec"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// The connections go idle, and some of them busy, at times all over the cycles of
// TCP's probes and retransmissions.
func TestOutageShorterThanTheKeepAliveEndsNoConnection(t *testing.T) {
	nft := testenv.NeedProgram(t, "nft")
	if !isolate(t) {
		return
	}
	const limit, outage, count = 6 * time.Second, 4 * time.Second, 12
	node := fixture.Open(t, fixture.Target{Provider: "iwarp", Address: addr("127.0.0.1")}, adapter.WithKeepAlive(limit))
	type connection struct{ near, far *fixture.End }
	dial := func() connection {
		c := connection{node.NewEnd(qp.Config{}), node.NewEnd(qp.Config{})}
		fixture.Join(c.near, c.far)
		return c
	}
	var idle, busy []connection
	for range count {
		idle, busy = append(idle, dial()), append(busy, dial())
		time.Sleep(limit / 2 / count)
	}

	// The kernel lifts the rule itself, so a slow machine cannot prolong the outage.
	run(t, exec.Command(nft, `add table ip outage; add set ip outage hosts { type ipv4_addr; flags timeout; }
		add chain ip outage input { type filter hook input priority 0; }; add rule ip outage input ip daddr @hosts drop
		add element ip outage hosts { 127.0.0.1 timeout `+outage.String()+` }`))
	end := time.After(limit + limit/4)
	for _, c := range busy {
		must(t, c.far.Receive("held up", nil))
		must(t, c.near.Send("held up", nil, nd.OpSilentSuccess))
		time.Sleep(outage / 4 / count)
	}
	<-end
	for kind, connections := range map[string][]connection{"idle": idle, "busy": busy} {
		for i, c := range connections {
			if near, far := c.near.Err(), c.far.Err(); near != nil || far != nil {
				t.Errorf("%s connection %d has ended: %v; %v", kind, i, near, far)
			}
		}
	}
	for _, c := range busy {
		c.far.Expect(fixture.Received("held up", 0))
	}
}
