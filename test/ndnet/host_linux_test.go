package ndnet

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/ndnet"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func addLink(t *testing.T, addresses ...string) {
	commands := []string{"link add near type veth peer name far", "link set near up", "link set far up"}
	for _, address := range addresses {
		commands = append(commands, "address add "+address+" dev near nodad")
	}
	configure(t, commands...)
}

func TestListenerOnAnyAddressServesLaterOnes(t *testing.T) {
	inNewNetwork(t, func(t *testing.T) {
		l := byDefault.listenAt(t, ":0")
		go serveEcho(l)
		addLink(t, "192.0.2.1/24", "169.254.0.1/16", "2001:db8::1/64", "fe80::1/64")
		configure(t, "address add 198.51.100.1/32 dev lo", "route add local 203.0.113.0/24 dev lo src 192.0.2.1")
		for _, host := range []string{"127.0.1.1", "192.0.2.1", "169.254.0.1", "2001:db8::1", "fe80::1%near", "198.51.100.1", "203.0.113.7"} {
			for _, on := range []target{byDefault, overIWARP} {
				if err := visit(fixture.Context(t), on.dialer().DialContext, net.JoinHostPort(host, portOf(l))); err != nil {
					t.Errorf("provider %q: %v", on.Provider, err)
				}
			}
		}
	})
}

func TestListenerOnAnyAddressStartsBeforeTheNetwork(t *testing.T) {
	inNewNetwork(t, func(t *testing.T) {
		configure(t, "link set lo down")
		l := byDefault.listenAt(t, ":0")
		go serveEcho(l)
		configure(t, "link set lo up")
		for _, on := range []target{byDefault, overIWARP} {
			fixture.Eventually(t, func() error { return visit(fixture.Context(t), on.dialer().DialContext, "127.0.0.1:"+portOf(l)) })
		}
	})
}

func TestListenerKeepsToItsIPVersion(t *testing.T) {
	inNewNetwork(t, func(t *testing.T) {
		for network, hosts := range map[string][2]string{"tcp4": {"127.0.0.1:", "[::1]:"}, "tcp6": {"[::1]:", "127.0.0.1:"}} {
			l := created(new(ndnet.ListenConfig).Listen(t.Context(), network, ":0"))(t)
			defer l.Close()
			go serveEcho(l)
			for _, on := range []target{byDefault, overIWARP} {
				fixture.Must(t, visit(fixture.Context(t), on.dialer().DialContext, hosts[0]+portOf(l)))
				wantError(t, visit(fixture.Context(t), on.dialer().DialContext, hosts[1]+portOf(l)), "dial", syscall.ECONNREFUSED, nd.ConnectionRefused)
			}
		}
	})
}

func TestZonesAndServicesAreSpeltAsInNet(t *testing.T) {
	inNewNetwork(t, func(t *testing.T) {
		addLink(t, "fe80::1/64", "2001:db8::1/64")
		index := strconv.Itoa(created(net.InterfaceByName("near"))(t).Index)
		hosts := []string{"[fe80::1%near]", "[FE80::1%" + index + "]", "[2001:db8::1%near]", "[2001:DB8:0::1]"}
		addresses := []string{":http", "localhost:HTTPS"}
		for _, host := range hosts {
			addresses = append(addresses, host+":0")
		}
		wantListenLikeNet(t, "", addresses)
		wantDialLikeNet(t, "", hosts)
	})
}

func setHostsFile(t *testing.T, text string) {
	file := filepath.Join(t.TempDir(), "hosts")
	fixture.Must(t, os.WriteFile(file, []byte(text), 0o600))
	fixture.Must(t, unix.Mount(file, "/etc/hosts", "", unix.MS_BIND, ""))
	t.Cleanup(func() { fixture.Must(t, unix.Unmount("/etc/hosts", unix.MNT_DETACH)) })
}

func TestNamesResolveAsInNet(t *testing.T) {
	inNewNetwork(t, func(t *testing.T) {
		addLink(t, "fe80::1/64", "2001:db8::1/64")
		setHostsFile(t, "127.0.1.1 debian\n0.0.0.0 any\nfe80::1%near zoned\n2001:db8::1 both\n127.0.0.1 both\n")
		wantListenLikeNet(t, "", []string{"debian:0", "any:0", "zoned:0", "both:0"})
		wantDialLikeNet(t, "", []string{"debian", "any", "zoned", "both"})
	})
}

func TestSilentAddressDoesNotHoldUpTheNext(t *testing.T) {
	inNewNetwork(t, func(t *testing.T) {
		addLink(t, "192.0.2.1/24", "2001:db8::1/64")
		setHostsFile(t, "192.0.2.1 both\n2001:db8::1 both\n")
		defer created(net.Listen("tcp", "192.0.2.1:80"))(t).Close()
		go serveEcho(byDefault.listenAt(t, "[2001:db8::1]:80"))
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second) // the first address alone would take longer
		defer cancel()
		fixture.Must(t, visit(ctx, byDefault.dialer().DialContext, "both:80"))
	})
}

func TestLoopbackClientOfAnotherUser(t *testing.T) {
	t.Run("wildcard", func(t *testing.T) {
		address := echoInChild(t, true, func() net.Listener { return byDefault.listenAt(t, ":0") })
		wantError(t, visit(fixture.Context(t), byDefault.dialer().DialContext, address), "dial", syscall.ECONNREFUSED, nd.ConnectionRefused, "iwarp")
		fixture.Must(t, visit(fixture.Context(t), overIWARP.dialer().DialContext, address))
		fixture.Must(t, visit(fixture.Context(t), (&ndnet.Dialer{FallbackTCP: true}).DialContext, address))
	})
	t.Run("loopback", func(t *testing.T) {
		address := echoInChild(t, true, func() net.Listener { return byDefault.listenAt(t, "127.0.0.1:0") })
		fixture.Want(t, visit(fixture.Context(t), byDefault.dialer().DialContext, address), nd.ConnectionRefused, "only if it is on a wildcard")
		for _, dialer := range []*ndnet.Dialer{byDefault.dialer(), overIWARP.dialer(), {FallbackTCP: true}} {
			wantError(t, visit(fixture.Context(t), dialer.DialContext, address), "dial", syscall.ECONNREFUSED, nd.ConnectionRefused)
		}
	})
}

// listenAndVisit is all that a program does with addresses.
func listenAndVisit(t *testing.T, addresses ...string) {
	for _, address := range addresses {
		for _, on := range []target{byDefault, overIWARP} {
			l := on.listenAt(t, address)
			go serveEcho(l)
			fixture.Must(t, visit(fixture.Context(t), on.dialer().DialContext, l.Addr().String()))
			l.Close()
		}
	}
}

// Whatever lists the host's addresses allocates for each, and a count does not depend on the load.
func TestWorkDoesNotGrowWithTheHostsAddresses(t *testing.T) {
	inNewNetwork(t, func(t *testing.T) {
		addLink(t, "192.0.2.1/24")
		allocations := func() float64 {
			return testing.AllocsPerRun(3, func() { listenAndVisit(t, "127.0.0.1:0", "192.0.2.1:0", ":0") })
		}
		bare := allocations()
		var commands []string
		for i := range 250 {
			commands = append(commands, fmt.Sprintf("link add bridge%d up type bridge", i))
			for j := range 4 {
				commands = append(commands, fmt.Sprintf("address add 10.%d.%d.1/24 dev bridge%d", i, j, i))
			}
		}
		configure(t, commands...)
		if crowded := allocations(); crowded > 1.5*bare {
			t.Errorf("%v allocations with 1,000 addresses, and %v without", crowded, bare)
		}
	})
}

// forbidSockets does to this process what systemd's RestrictAddressFamilies does.
func forbidSockets(t *testing.T, family int) {
	const load, compare, finish = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, unix.BPF_RET | unix.BPF_K
	const callNumber, firstArgument = 0, 16 // offsets in seccomp_data
	filter := []unix.SockFilter{
		{Code: load, K: callNumber},
		{Code: compare, K: unix.SYS_SOCKET, Jf: 3},
		{Code: load, K: firstArgument},
		{Code: compare, K: uint32(family), Jf: 1},
		{Code: finish, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EAFNOSUPPORT)},
		{Code: finish, K: unix.SECCOMP_RET_ALLOW},
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	fixture.Must(t, unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&program)))
	if _, err := unix.Socket(family, unix.SOCK_DGRAM, 0); errno != 0 || !errors.Is(err, unix.EAFNOSUPPORT) {
		t.Fatalf("the filter gave %v, and a socket then %v", errno, err)
	}
}

func TestListenAndDialWithoutNetlink(t *testing.T) {
	inNewNetwork(t, func(t *testing.T) {
		addLink(t, "192.0.2.1/24", "2001:db8::1/64")
		forbidSockets(t, unix.AF_NETLINK)
		listenAndVisit(t, "127.0.0.1:0", "[::1]:0", "localhost:0", ":0", "192.0.2.1:0", "[2001:db8::1]:0")
	})
}

// On a host with devices, Listen asks about those too, and their libraries use netlink.
func TestServerWithoutNetlink(t *testing.T) {
	eachTransport(t, func(t *testing.T, on target) {
		address := echoInChild(t, false, func() net.Listener {
			forbidSockets(t, unix.AF_NETLINK)
			listenAndVisit(t, "127.0.0.1:0")
			return byDefault.listenAt(t, ":0")
		})
		_, port, _ := net.SplitHostPort(address)
		fixture.Must(t, visit(fixture.Context(t), on.dialer().DialContext, net.JoinHostPort(on.Address.String(), port)))
	})
}

// A wildcard does without shm. An explicit address must not, or it would be open to other users.
func TestListenAndDialWithoutUnixSockets(t *testing.T) {
	inNewNetwork(t, func(t *testing.T) {
		forbidSockets(t, unix.AF_UNIX)
		l := byDefault.listenAt(t, ":0")
		go serveEcho(l)
		address := "127.0.0.1:" + portOf(l)
		fixture.Must(t, visit(fixture.Context(t), overIWARP.dialer().DialContext, address))

		_, explicit := ndnet.Listen("127.0.0.1:0")
		_, named := (&ndnet.ListenConfig{Provider: "shm"}).Listen(t.Context(), "tcp", ":0")
		for _, err := range []error{explicit, named, visit(fixture.Context(t), byDefault.dialer().DialContext, address)} {
			fixture.Want(t, err, nd.AccessViolation, "AF_UNIX", "provider iwarp")
		}
	})
}
