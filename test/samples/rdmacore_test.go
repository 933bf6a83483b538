package samples

import (
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/internal/testenv"
)

// oneExchange is what rdma-core's rdma_server and rdma_client do.
const oneExchange = "ndpingpong --size 16 --iters 1 --warmup 0"

func TestServesRDMAClient(t *testing.T) {
	onEachDeviceAddress(t, func(t *testing.T, on target) {
		rdmaClient := testenv.NeedProgram(t, "rdma_client")
		server := on.server(t, oneExchange)
		host, port, _ := net.SplitHostPort(server.address())
		client := startProgram(t, rdmaClient, []string{"-s", host, "-p", port})
		client.succeeds()
		client.await("rdma_client: end 0")
		server.succeeds()
	})
}

func TestConnectsToRDMAServer(t *testing.T) {
	onEachDeviceAddress(t, func(t *testing.T, on target) {
		// rdma_server cannot tell which port it was given by the system, nor when it listens.
		address := netip.AddrPortFrom(on.ip, 7471)
		server := startProgram(t, testenv.NeedProgram(t, "rdma_server"), []string{"-s", on.ip.String(), "-p", "7471"})
		for {
			client := on.client(t, oneExchange, address.String())
			if client.status() == 0 || !strings.Contains(client.stderr.String(), "ND_CONNECTION_REFUSED") {
				wantSizes(t, parseTable(t, client.succeeds()), 16)
				break
			}
			select {
			case <-server.exited:
				t.Fatal("rdma_server never listened")
			case <-time.After(100 * time.Millisecond):
			}
		}
		server.succeeds()
		server.await("rdma_server: end 0")
	})
}
