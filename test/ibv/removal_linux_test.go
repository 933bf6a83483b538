package ibv

import (
	"fmt"
	"net/netip"
	"os/exec"
	"testing"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/internal/rig"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// The test makes a device of its own, so it runs only in the guest.
func TestADeviceGoesAwayUnderTraffic(t *testing.T) {
	rig.NeedPeer(t)
	for i, driver := range []string{"rxe", "siw"} {
		t.Run(driver, func(t *testing.T) {
			name, address := driver+"gone", netip.AddrFrom4([4]byte{203, 0, 113, byte(1 + i)})
			fixture.Must(t, shell(`ip link add %[1]s type dummy && ip address add %[2]v/32 dev %[1]s &&
				ip link set %[1]s up && rdma link add %[1]s type %[3]s netdev %[1]s`, name, address, driver))
			t.Cleanup(func() { fixture.Must(t, shell("ip link delete %s", name)) })
			fixture.Eventually(t, func() error { return claim(address) })

			client, server := fixture.Pair(t, fixture.DeviceTarget(address), qp.Config{})
			from, to := client.Zeros(4096), server.Zeros(4096)
			fixture.Must(t, server.Receive("in", nil))
			listener, connector := server.Listen(0), server.NewConnector()
			waiters := []*nd.Overlapped{
				fixture.Start(t, client.Connector.NotifyDisconnectAsync),
				fixture.Start(t, func(ov *nd.Overlapped) error { return server.InitiatorCQ.NotifyAsync(nd.NotifyAny, ov) }),
				fixture.Start(t, func(ov *nd.Overlapped) error { return listener.GetConnectionRequestAsync(connector, ov) }),
			}
			ctx := fixture.Context(t)
			traffic := fixture.Go(t, func() (err error) {
				for results := make([]nd.Result, 1); err == nil; {
					if err = client.Write(nil, from.All(), to.At(0), to.Token(), 0); err == nil {
						_, err = client.InitiatorCQ.Wait(ctx, results)
					}
				}
				return err
			})

			deletion := fixture.Go(t, func() error { return shell("rdma link delete %s", name) })
			for _, waiter := range waiters {
				fixture.Want(t, fixture.Outcome(t, waiter), nd.DeviceRemoved, name)
			}
			fixture.Want(t, traffic(), nd.DeviceRemoved)
			server.Expect(fixture.Failed(nd.RequestTypeReceive, "in", nd.Canceled))
			fixture.Must(t, fixture.Go(t, client.Adapter.Close)())
			fixture.Must(t, fixture.Go(t, server.Adapter.Close)())
			fixture.Must(t, deletion())
		})
	}
}

func claim(address netip.Addr) error {
	a, err := adapter.Open(address, adapter.WithProvider("ibv"))
	if err != nil {
		return err
	}
	return a.Close()
}

func shell(format string, args ...any) error {
	if output, err := exec.Command("sh", "-c", fmt.Sprintf(format, args...)).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
}
