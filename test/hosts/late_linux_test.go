package hosts

import (
	"io"
	"net"
	"net/netip"
	"testing"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// On a busy host, a client may be slow to send its request while a listener has to make
// room for others. Here a relay holds back the first request until the listener gives up.
func TestClientWhoseRequestCameLateTriesAgain(t *testing.T) {
	for provider, network := range map[string]string{"shm": "unixpacket", "iwarp": "tcp"} {
		t.Run(provider, func(t *testing.T) {
			if !isolate(t) {
				return
			}
			name := func(address netip.AddrPort) string {
				if provider == "shm" {
					return "@netdirect/" + address.String()
				}
				return address.String()
			}
			node := open(t, provider, "127.0.0.1")
			listener, relayAddress := node.Listen(0), netip.MustParseAddrPort("127.0.0.1:7000")
			relay, err := net.Listen(network, name(relayAddress))
			must(t, err)
			defer relay.Close()
			connect := node.NewEnd(qp.Config{}).StartConnect(fixture.Listener{Address: relayAddress}, cm.Params{})
			client, err := relay.Accept()
			must(t, err)
			defer client.Close()

			var silent []net.Conn
			for range 256 {
				conn, err := net.Dial(network, name(listener.Address))
				must(t, err)
				defer conn.Close()
				silent = append(silent, conn)
			}
			rejection, err := io.ReadAll(silent[0])
			must(t, err)
			_, err = client.Write(rejection)
			must(t, err)

			go func() {
				<-connect.Done()
				relay.Close()
			}()
			again, err := relay.Accept()
			if err != nil {
				t.Fatalf("the client gave up: %v", connect.Err())
			}
			t.Cleanup(func() { again.Close() })
		})
	}
}
