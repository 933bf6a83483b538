package hosts

import (
	"errors"
	"os/exec"
	"testing"

	"github.com/netdirect-go/netdirect/internal/testenv"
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

func TestDeviceTellsOfALostAddress(t *testing.T) {
	testenv.NeedDevices(t)
	testenv.NeedPeer(t)
	const failover = "link set team type bond active_slave second"
	for _, c := range []struct {
		name    string
		devices []string
		change  string
	}{
		{"failover under one device", []string{"team"}, failover},
		{"failover to another device", []string{"first", "second"}, failover},
		{"removal", []string{"team"}, "address flush dev team"},
	} {
		t.Run(c.name, func(t *testing.T) {
			ip(t, "link add team type bond mode active-backup", "link add first master team type dummy",
				"link add second master team type dummy", addAddress("team", nearAddress.String()), "link set team up")
			t.Cleanup(func() { ip(t, "link delete team", "link delete first", "link delete second") })
			for _, name := range c.devices {
				run(t, exec.Command("rdma", "link", "add", name, "type", "rxe", "netdev", name))
			}
			node := fixture.Open(t, fixture.DeviceTarget(nearAddress))
			client, server := node.NewEnd(qp.Config{}), node.NewEnd(qp.Config{})
			fixture.Join(client, server)
			fixture.Ping(client, server)

			ip(t, c.change)
			fixture.Eventually(t, func() error { // The kernel changes its GIDs a little later.
				if client.Write(nil, nil, 0, 0, 0) == nil {
					client.Next(nd.RequestTypeWrite)
				}
				if client.Err() == nil {
					return errors.New("the connection still works")
				}
				return nil
			})
			want(t, client.Err(), nd.IOTimeout, "failover of its bond")
		})
	}
}
