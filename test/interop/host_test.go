package interop

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestHostAgainstSiw(t *testing.T) {
	host, guest := acrossTheLink(t)
	for _, crc := range []bool{true, false} {
		target := fixture.Target{Provider: "iwarp", Address: host.address, Transport: fixture.SoftIWARP, CRC: crc}
		t.Run(fmt.Sprint("crc ", crc), func(t *testing.T) {
			againstRping(t, target, guest)
			t.Run("rdma_client", func(t *testing.T) { serveRDMAClient(t, target, guest) })
			t.Run("rdma_server", func(t *testing.T) { callRDMAServer(t, target, guest) })
			t.Run("siw refuses", func(t *testing.T) { provokeSiw(t, target, guest) })
		})
	}
	providers := map[*place]string{&host: "iwarp", &guest: "ibv"}
	for _, sample := range append([]string{"ndrping -r"}, samples...) {
		for _, roles := range [][2]*place{{&host, &guest}, {&guest, &host}} {
			server, client := roles[0], roles[1]
			t.Run(sample+" served by "+providers[server], func(t *testing.T) {
				runSample(t, sample, *server, *client, providers[server], providers[client])
			})
		}
	}
}

func runSample(t *testing.T, sample string, server, client place, serverProvider, clientProvider string) {
	const sizes = "1,3,100,1459,4099,65537,1M"
	line := sample + " --verify --json -n 3 --iters 5 --warmup 5 --size " + sizes
	if sample == "ndrpingpong" {
		line += " --force" // siw does not promise in-order DMA
	}
	serving := server.start(t, "%s --provider %s -s %v:0", line, serverProvider, server.address)
	calling := client.start(t, "%s --provider %s -c %s", line, clientProvider, serving.await(`Listening on (\S+)`))
	fixture.Equal(t, "rows", strings.Count(calling.succeeds(), `"bytes_per_sec"`), len(strings.Split(sizes, ",")))
	serving.succeeds()
}

// rdma_client Sends 16 zeros to rdma_server, which Sends as many back.
const greetingSize = 16

func newGreeter(t *testing.T, target fixture.Target) (end *fixture.End, hear func()) {
	end = fixture.Open(t, target).NewEnd(qp.Config{})
	in := end.Filled(1, greetingSize)
	fixture.Must(t, end.Receive("in", in.All()))
	return end, func() {
		end.Expect(fixture.Received("in", greetingSize))
		fixture.SameBytes(t, "the greeting", in.Bytes, make([]byte, greetingSize))
	}
}

func greet(t *testing.T, end *fixture.End) {
	fixture.Must(t, end.Send("out", end.Zeros(greetingSize).All(), 0))
	end.Expect(fixture.Sent("out"))
}

func serveRDMAClient(t *testing.T, target fixture.Target, there place) {
	end, hear := newGreeter(t, target)
	listener := end.Listen(0)
	client := there.start(t, "rdma_client -s %v -p %d", target.Address, listener.Address.Port())
	accept(t, end, listener)
	hear()
	greet(t, end)
	client.succeeds()
	fixture.Want(t, end.AwaitEnd(), nd.ConnectionDisconnected)
}

func callRDMAServer(t *testing.T, target fixture.Target, there place) {
	address := there.freshPort()
	server := there.start(t, "rdma_server -s %v -p %d", address.Addr(), address.Port())
	end, hear := newGreeter(t, target)
	connectOnceListening(t, end, address)
	greet(t, end)
	hear()
	server.succeeds()
	fixture.Want(t, end.AwaitEnd(), nd.ConnectionDisconnected)
}

// callingIdleRping returns once the server has answered an offer. Had siw to refuse a request
// that it reads together with the ready signal, the guest's kernel would crash.
func callingIdleRping(t *testing.T, target fixture.Target, there place) *pinger {
	p, _ := callingRping(t, target, there)
	p.offer(p.Zeros(textSize))
	time.Sleep(100 * time.Millisecond) // nothing shows when siw has stopped sending
	return p
}

// provokeSiw asks rping for more than it offered, and reads siw's Terminate.
func provokeSiw(t *testing.T, target fixture.Target, there place) {
	t.Run("a Read", func(t *testing.T) {
		p, _ := calledByRping(t, target, there)
		source := p.receive()
		fixture.Must(t, p.Read("read", p.Zeros(8).All(), source.address, ^source.token, 0))
		p.Expect(fixture.Failed(nd.RequestTypeRead, "read", nd.AccessViolation))
		fixture.Want(t, p.AwaitEnd(), nd.AccessViolation, "layer 0, type 1, code 0")
	})
	t.Run("an atomic", func(t *testing.T) {
		p := callingIdleRping(t, target, there)
		fixture.Must(t, p.FetchAndAdd("add", p.Zeros(8).All(), 0, 1, 1, 0))
		fixture.Want(t, p.AwaitEnd(), nd.NotSupported, "no atomics")
	})
	t.Run("a Write", func(t *testing.T) {
		// siw sends no Terminate while it is busy sending, so this needs the end that is silent.
		p := callingIdleRping(t, target, there)
		fixture.Must(t, p.Write("write", p.Zeros(8).All(), 0, ^nd.RemoteToken(0), 0))
		fixture.Want(t, p.AwaitEnd(), nd.AccessViolation, "layer 1, type 1, code 0")
	})
}
