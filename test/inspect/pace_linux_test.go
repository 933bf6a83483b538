package inspect

import (
	"net/netip"
	"os"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestEachEndOfIWARPPacesItsOwnSocket(t *testing.T) {
	client, server := fixture.Ends(t, fixture.Target{Provider: "iwarp", Address: netip.MustParseAddr("127.0.0.1")}, qp.Config{})
	fixture.JoinWith(client, server, cm.Params{Rate: nd.Rate2_5}, cm.Params{Rate: nd.Rate100})
	fixture.Equal(t, "the client's bytes a second", pacingRate(t, client), 312_500_000)
	fixture.Equal(t, "the server's, which take more than 32 bits", pacingRate(t, server), 12_500_000_000)
}

// pacingRate finds the end's socket among the process's, by its port.
func pacingRate(t *testing.T, end *fixture.End) uint64 {
	t.Helper()
	local, err := end.Connector.GetLocalAddress()
	fixture.Must(t, err)
	files, err := os.ReadDir("/proc/self/fd")
	fixture.Must(t, err)
	for _, file := range files {
		fd, _ := strconv.Atoi(file.Name())
		name, _ := unix.Getsockname(fd)
		if address, ok := name.(*unix.SockaddrInet4); ok && address.Port == int(local.Port()) {
			rate, err := unix.GetsockoptUint64(fd, unix.SOL_SOCKET, unix.SO_MAX_PACING_RATE)
			fixture.Must(t, err)
			return rate
		}
	}
	t.Fatalf("no socket has the address %v", local)
	return 0
}
