package samples

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestHello(t *testing.T) {
	onEachTarget(t, func(t *testing.T, on target) {
		free := fixture.Open(t, fixture.Target{Provider: on.provider, Address: on.ip}).Reserve()
		fixture.Must(t, free.Close())
		there := func(command *exec.Cmd) {
			command.Env = append(os.Environ(), "ND_PROVIDER="+on.provider, "HELLO_ADDRESS="+free.Address.String())
		}
		server := start(t, "hello", there)
		fixture.Eventually(t, func() error { // until the server listens
			client := start(t, "hello client", there)
			if client.status() != 0 && strings.Contains(client.stderr.String(), "ND_CONNECTION_REFUSED") {
				return nd.ConnectionRefused
			}
			fixture.Equal(t, "the client's output", client.succeeds(), "read \"hello from the server\" over "+on.provider+"\n")
			return nil
		})
		fixture.Equal(t, "the server's output", server.succeeds(), "the client wrote \"hello from the client\"\n")
	})
}
