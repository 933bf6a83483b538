package conformance

import (
	"net/netip"
	"testing"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// The guest has no default route, and only its host is on its link.
func TestUnreachablePeerIsNamedAndTheConnectorRetries(t *testing.T) {
	needGuest(t)
	t.Parallel()
	want(t, errorOf(adapter.ResolveAddress(foreignAddress)), nd.NetworkUnreachable, foreignAddress.String())
	local, err := adapter.ResolveAddress(testenv.NeedPeer(t))
	must(t, err)
	absent := local.Next()

	software := fixture.Target{Name: "iwarp", Provider: "iwarp", Address: local, Transport: fixture.SoftIWARP}
	for _, target := range []fixture.Target{fixture.DeviceTarget(local), software} {
		t.Run(target.Name, func(t *testing.T) {
			client, server := fixture.Ends(t, target, qp.Config{})
			for host, status := range map[netip.Addr]nd.Status{foreignAddress: nd.NetworkUnreachable, absent: nd.HostUnreachable} {
				err := client.Connector.Connect(fixture.Context(t), client.QueuePair, netip.AddrPortFrom(host, 54321), cm.Params{})
				fixture.WantOneOf(t, err, status, nd.HostUnreachable) // from a bound address, the kernel may assume that a host is on the link
				want(t, err, nd.StatusOf(err), host.String())
			}
			fixture.Join(client, server)
			fixture.Ping(client, server)
		})
	}
}
