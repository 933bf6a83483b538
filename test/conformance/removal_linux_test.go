package conformance

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os/exec"
	"strings"
	"testing"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/cq"
	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/nddebug"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// needGuest keeps tests that change the system, or send to absent hosts, inside
// the test guest, which alone has both devices and a peer.
func needGuest(t *testing.T) {
	t.Helper()
	testenv.NeedDevices(t)
	testenv.NeedPeer(t)
}

func run(t *testing.T, command string) {
	t.Helper()
	words := strings.Fields(command)
	if output, err := exec.Command(words[0], words[1:]...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", command, err, output)
	}
}

// scratchDevice makes the device "scratch", which lasts no longer than the test.
func scratchDevice(t *testing.T, driver string) fixture.Target {
	run(t, "ip link add scratch type dummy")
	t.Cleanup(func() { run(t, "ip link delete scratch") })
	run(t, "ip address add 203.0.113.1/25 dev scratch")
	run(t, "ip link set scratch up")
	run(t, "rdma link add scratch type "+driver+" netdev scratch")
	return fixture.DeviceTarget(netip.MustParseAddr("203.0.113.1"))
}

func TestDeletingTheDeviceFailsEveryWaiter(t *testing.T) {
	needGuest(t)
	for _, driver := range []string{"rxe", "siw"} {
		t.Run("ibv-"+driver, func(t *testing.T) {
			fixture.CheckLeaks(t)
			target := scratchDevice(t, driver)
			b := newBustle(t, target)
			deleted := fixture.Go(t, exec.Command("rdma", "link", "delete", "scratch").Run)

			for name, ov := range b.pending {
				if err := outcome(t, ov); !errors.Is(err, nd.DeviceRemoved) {
					t.Errorf("the pending %s ended with %v", name, err)
				}
			}
			for name, wait := range b.workers {
				if err := wait(); !errors.Is(err, nd.DeviceRemoved) {
					t.Errorf("%s ended with %v", name, err)
				}
			}
			for _, end := range b.ends {
				want(t, end.Err(), nd.DeviceRemoved, "scratch")
				want(t, end.Stats().Err, nd.DeviceRemoved, "scratch")
			}
			metrics := httptest.NewRecorder()
			nddebug.Handler().ServeHTTP(metrics, httptest.NewRequest(http.MethodGet, "/?format=prometheus", nil))
			if !strings.Contains(metrics.Body.String(), `device="scratch",error="ND_DEVICE_REMOVED"`) {
				t.Errorf("the metrics do not show the removal:\n%s", metrics.Body)
			}
			end := b.ends[0]
			for call, err := range map[string]error{
				"Query":                 errorOf(end.Adapter.Query()),
				"Connections":           errorOf(end.Adapter.Connections()),
				"CreateCompletionQueue": errorOf(end.Adapter.CreateCompletionQueue(cq.Config{})),
				"CreateQueuePair":       errorOf(end.Adapter.CreateQueuePair(qp.Config{ReceiveCQ: end.ReceiveCQ, InitiatorCQ: end.ReceiveCQ})),
				"Receive":               end.Receive(nil, nil),
				"Connect":               end.Connector.Connect(b.ctx, end.QueuePair, netip.AddrPortFrom(target.Address, 1), cm.Params{}),
				"Disconnect":            end.Connector.Disconnect(b.ctx),
			} {
				want(t, err, nd.DeviceRemoved, call+":")
			}

			for _, node := range b.nodes {
				must(t, fixture.Go(t, node.Adapter.Close)())
			}
			must(t, deleted())
			want(t, errorOf(adapter.Open(target.Address, target.Options()...)), nd.InvalidAddress)
		})
	}
}
