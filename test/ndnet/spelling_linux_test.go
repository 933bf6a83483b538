package ndnet

import (
	"net"
	"net/netip"
	"strconv"
	"testing"

	"github.com/netdirect-go/netdirect/ndnet"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

var networks = []string{"tcp", "tcp4", "tcp6"}

// eachInNewNetwork is eachSoftware where no look-up of a name can leave the host.
func eachInNewNetwork(t *testing.T, test func(t *testing.T, provider string)) {
	inNewNetwork(t, func(t *testing.T) { eachSoftware(t, test) })
}

// loopbackSpellings are ways to write this host, some of which package net refuses.
func loopbackSpellings(t *testing.T) []string {
	hosts := []string{
		"", "0.0.0.0", "[::]", "[::0]", "[0:0:0:0:0:0:0:0]", "[::ffff:0.0.0.0]", "localhost", "LOCALHOST", "[localhost]",
		"127.0.0.1", "[127.0.0.1]", "127.0.1.1", "127.255.255.254", "[::ffff:127.0.0.1]", "[::FFFF:7f00:1]", "[::1]", "[0:0::0001]", "::1",
	}
	for _, ifi := range created(net.Interfaces())(t) {
		if ifi.Flags&net.FlagLoopback != 0 {
			hosts = append(hosts, "[::1%"+ifi.Name+"]", "[::1%"+strconv.Itoa(ifi.Index)+"]", "[::%"+ifi.Name+"]", "[::ffff:127.0.0.1%"+ifi.Name+"]")
		}
	}
	return hosts
}

func hostOf(address net.Addr) netip.Addr { return address.(*net.TCPAddr).AddrPort().Addr().Unmap() }

// wantListenLikeNet checks that ndnet listens wherever package net does, and can be dialled at its Addr.
func wantListenLikeNet(t *testing.T, provider string, addresses []string) {
	for _, network := range networks {
		for _, address := range addresses {
			tcp, err := net.Listen(network, address)
			if err != nil {
				continue
			}
			tcp.Close()
			l, err := (&ndnet.ListenConfig{Provider: provider}).Listen(t.Context(), network, address)
			if err != nil {
				t.Errorf("Listen(%q, %q): %v", network, address, err)
				continue
			}
			if got, want := hostOf(l.Addr()), hostOf(tcp.Addr()); got.WithZone("") != want.WithZone("") && !got.IsUnspecified() {
				t.Errorf("Listen(%q, %q) is on %v, and net's on %v", network, address, got, want)
			}
			go serveEcho(l)
			if err := visit(fixture.Context(t), (&ndnet.Dialer{Provider: provider}).DialContext, l.Addr().String()); err != nil {
				t.Errorf("Listen(%q, %q): %v", network, address, err)
			}
			l.Close()
		}
	}
}

// wantDialLikeNet checks that ndnet reaches a wildcard listener wherever package net does.
func wantDialLikeNet(t *testing.T, provider string, hosts []string) {
	tcp := created(net.Listen("tcp", ":0"))(t)
	defer tcp.Close()
	l := target{Target: fixture.Target{Provider: provider}}.listenAt(t, ":0")
	go serveEcho(tcp)
	go serveEcho(l)
	for _, network := range networks {
		for _, host := range hosts {
			for _, prefix := range []string{":", ":00", ":+"} {
				reference, err := net.Dial(network, host+prefix+portOf(tcp))
				if err != nil {
					continue
				}
				reference.Close()
				address := host + prefix + portOf(l)
				conn, err := (&ndnet.Dialer{Provider: provider}).DialContext(fixture.Context(t), network, address)
				if err != nil {
					t.Errorf("Dial(%q, %q): %v", network, address, err)
					break
				}
				got, want := hostOf(conn.RemoteAddr()), hostOf(reference.RemoteAddr())
				if err := echoOnce(conn); err != nil || got.Is4() == want.Is4() && got.WithZone("") != want.WithZone("") {
					t.Errorf("Dial(%q, %q) reached %v, and net's %v: %v", network, address, got, want, err)
				}
				conn.Close()
			}
		}
	}
}

func TestListenTakesTheSpellingsOfNet(t *testing.T) {
	eachInNewNetwork(t, func(t *testing.T, provider string) {
		addresses := []string{"", ":", "localhost:", ":+0", ":000"}
		for _, host := range loopbackSpellings(t) {
			addresses = append(addresses, host+":0")
		}
		wantListenLikeNet(t, provider, addresses)
	})
}

func TestDialTakesTheSpellingsOfNet(t *testing.T) {
	eachInNewNetwork(t, func(t *testing.T, provider string) { wantDialLikeNet(t, provider, loopbackSpellings(t)) })
}

func TestLocalAddrMayBeUnspecifiedOrMapped(t *testing.T) {
	eachInNewNetwork(t, func(t *testing.T, provider string) {
		l := target{Target: fixture.Target{Provider: provider}}.listenAt(t, "127.0.0.1:0")
		go serveEcho(l)
		for _, local := range []string{"0.0.0.0", "::", "::ffff:127.0.0.1"} {
			dialer := ndnet.Dialer{Provider: provider, LocalAddr: netip.MustParseAddr(local)}
			if err := visit(fixture.Context(t), dialer.DialContext, "localhost:"+portOf(l)); err != nil {
				t.Errorf("from %s: %v", local, err)
			}
		}
	})
}
