package hosts

import (
	"os/exec"
	"testing"
	"time"
	"log/slog"
	"os"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestDeviceTellsOfAChangedNeighbour(t *testing.T) {
	near, far := joinTwoDevices(t)
	client, server := fixture.Open(t, near).NewEnd(qp.Config{}), fixture.Open(t, far).NewEnd(qp.Config{})
	fixture.Join(client, server)
	fixture.Ping(client, server)
	ip(t, "neighbour replace "+farAddress.String()+" lladdr 02:00:00:00:00:07 dev near")
	want(t, client.AwaitEnd(), nd.IOTimeout, "link-layer address")
}

func TestBondExperiment(t *testing.T) {
	for _, mac := range []string{"active", "none"} {
		for _, on := range [][]string{{"team"}, {"first", "second"}} {
			t.Run(mac+on[0], func(t *testing.T) {
				ip(t, "link add team type bond mode active-backup fail_over_mac "+mac, "link add first master team type dummy", "link add second master team type dummy",
					"address add 203.0.113.1/28 dev team", "link set team up")
				t.Cleanup(func() { ip(t, "link delete team", "link delete first", "link delete second") })
				for _, n := range on {
					run(t, exec.Command("rdma", "link", "add", n, "type", "rxe", "netdev", n))
				}
				time.Sleep(time.Second)
				gids := func() { t.Log(run(t, exec.Command("sh", "-c", "grep -s . /sys/class/infiniband/[tfs][eie][arc]*/ports/1/gid_attrs/ndevs/?; true"))) }
				gids()
				node := fixture.Open(t, fixture.Target{Provider: "ibv", Address: nearAddress}, adapter.WithLogger(slog.New(slog.NewTextHandler(os.Stdout, nil))))
				l := node.Listen(0)
				client, server := node.NewEnd(qp.Config{}), node.NewEnd(qp.Config{})
				fixture.Join(client, server)
				fixture.Ping(client, server)
				ip(t, "link set team type bond active_slave second")
				time.Sleep(2*time.Second)
				gids()
				t.Log("after", client.Err(), server.Err())
				server.Receive(nil, nil)
				client.Send(nil, nil, 0)
				t.Log(client.Next(nd.RequestTypeSend))
				time.Sleep(time.Second)
				t.Log("sent", client.Err(), server.Err())
				c := fixture.Open(t, fixture.Target{Provider: "ibv", Address: nearAddress}).NewEnd(qp.Config{})
				ov := c.StartConnect(l, cm.Params{})
				rq := new(nd.Overlapped)
				l.GetConnectionRequestAsync(node.NewConnector(), rq)
				time.Sleep(2*time.Second)
				t.Log("connect", ov.Err(), "request", rq.Err())
			})
		}
	}
}
