package ndnet

import (
	"net"
	"os"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestClientsWaitForTheServersDescriptors(t *testing.T) {
	eachTransport(t, func(t *testing.T, on target) {
		for name, address := range map[string]string{"address": on.anyPort(), "wildcard": ":0"} {
			t.Run(name, func(t *testing.T) {
				address := echoInChild(t, false, func() net.Listener {
					l := on.listenAt(t, address)
					limit := uint64(len(created(os.ReadDir("/proc/self/fd"))(t)) + 20)
					fixture.Must(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: limit, Max: limit}))
					return l
				})
				_, port, _ := net.SplitHostPort(address)
				clients := 200
				if on.IsDevice() {
					clients = 25
				}
				wantAllServed(t, clients, on.dialer().DialContext, net.JoinHostPort(on.Address.String(), port))
			})
		}
	})
}

func TestServerAtItsLimitOfLockedMemory(t *testing.T) {
	testenv.NeedDevices(t)
	eachOf(t, targetsThat(func(on target) bool { return on.isTransport() && on.IsDevice() }), func(t *testing.T, on target) {
		address := echoInChild(t, true, func() net.Listener {
			const limit = 600 << 10
			fixture.Must(t, unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unix.Rlimit{Cur: limit, Max: limit}))
			return on.listen(t)
		})
		const tooMany = 45
		wantAllServed(t, tooMany, on.dialer().DialContext, address) // since each makes room for another

		var held []net.Conn
		for len(held) < tooMany {
			conn, err := on.dialer().DialContext(fixture.Context(t), "tcp", address)
			if err != nil {
				wantError(t, err, "dial", syscall.ECONNREFUSED, nd.ConnectionRefused, "the listener says", "locked memory")
				break
			}
			held = append(held, guard(t, conn, nil))
		}
		if len(held) == 0 || len(held) == tooMany {
			t.Fatalf("%d connections were made, so the limit was not tested", len(held))
		}
		for _, conn := range held {
			fixture.Must(t, echoOnce(conn))
		}
	})
}
