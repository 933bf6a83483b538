package hosts

import (
	"net"
	"net/netip"
	"testing"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestWildcardServesAllOfLoopback(t *testing.T) {
	if !isolate(t) {
		return
	}
	for _, provider := range softProviders {
		t.Run(provider, func(t *testing.T) {
			fixture.CheckLeaks(t)
			node := open(t, provider, "127.0.0.1")
			s := listen(t, node, any4, 0)
			s.serves(t, node, "127.0.0.1", "127.0.1.1", "127.255.255.254")
			listen(t, node, any6, s.port).serves(t, node, "::1")

			for _, address := range []netip.Addr{any4, addr("127.0.0.1")} {
				want(t, node.NewListener().Bind(netip.AddrPortFrom(address, s.port)), nd.SharingViolation)
			}
			explicit := listen(t, node, addr("127.0.2.1"), s.port)
			explicit.serves(t, node, "127.0.2.1")
			want(t, node.NewListener().Bind(netip.AddrPortFrom(addr("127.0.2.1"), s.port)), nd.SharingViolation)

			must(t, s.listener.Close())
			explicit.refuses(t, node, "127.0.1.1")
		})
	}
}

func TestWildcardFollowsItsAdaptersAddresses(t *testing.T) {
	if !isolate(t) {
		return
	}
	fixture.CheckLeaks(t)
	ip(t, cable("eth0", "10.0.0.1")...)
	node := open(t, "iwarp", "10.0.0.1")
	s := listen(t, node, any4, 0)
	s6 := listen(t, node, any6, s.port)

	ip(t, addAddress("eth0", "10.0.1.1"), addAddress("eth0", "169.254.7.1"), addAddress("eth0", "fd00::1"), addAddress("eth0", "fe80::7"))
	s.comesToServe(t, node, "10.0.1.1")
	s.comesToServe(t, node, "169.254.7.1")
	s6.comesToServe(t, node, "fd00::1")
	s6.comesToServe(t, node, "fe80::7%eth0")

	// The adapter outlives the address that it was opened with, and even its interface.
	ip(t, "address delete 10.0.0.1/24 dev eth0", addAddress("eth0", "10.0.2.1"))
	s.comesToServe(t, open(t, "iwarp", "10.0.2.1"), "10.0.2.1")
	ip(t, append([]string{"link delete eth0"}, cable("eth0", "10.0.3.1")...)...)
	s.comesToServe(t, open(t, "iwarp", "10.0.3.1"), "10.0.3.1")
}

func TestWildcardsOfSeveralAdaptersShareAPort(t *testing.T) {
	if !isolate(t) {
		return
	}
	ip(t, append(append(cable("eth0", "10.0.0.1"), cable("eth1", "10.0.1.1")...), "address add 10.0.9.1/32 dev lo")...)
	lo, a, b := open(t, "iwarp", "127.0.0.1"), open(t, "iwarp", "10.0.0.1"), open(t, "iwarp", "10.0.1.1")
	onLo := listen(t, lo, any4, 0)
	onLo.refuses(t, a, "10.0.0.1")
	onA := listen(t, a, any4, onLo.port)
	onA.refuses(t, b, "10.0.1.1")
	listen(t, b, any4, onLo.port).serves(t, b, "10.0.1.1")
	onA.serves(t, a, "10.0.0.1")
	onLo.serves(t, lo, "127.0.0.1", "127.0.1.1", "10.0.9.1")

	late := listen(t, lo, any4, listen(t, a, any4, 0).port)
	late.serves(t, lo, "127.0.0.1")
}

func TestBadAddressDoesNotSpoilAWildcard(t *testing.T) {
	if !isolate(t) {
		return
	}
	// Without a cable, an address stays tentative.
	ip(t, append(cable("eth0", "fd00::1"), "link set eth0-far down", "address add fd00::2/64 dev eth0")...)
	node := open(t, "iwarp", "fd00::1")
	s := listen(t, node, any6, 0)
	s.serves(t, node, "fd00::1")
	ip(t, "link set eth0-far up")
	s.comesToServe(t, node, "fd00::2")
}

func TestWildcardGetsAPortOnceItIsFree(t *testing.T) {
	if !isolate(t) {
		return
	}
	ip(t, append(cable("eth0", "10.0.0.1", "10.0.1.1"), "link set eth0-far down")...)
	node := open(t, "iwarp", "10.0.0.1")
	rival, err := net.Listen("tcp", "10.0.1.1:7000")
	must(t, err)
	want(t, node.NewListener().Bind(netip.AddrPortFrom(any4, 7000)), nd.SharingViolation, "10.0.1.1:7000")

	ip(t, "address delete 10.0.1.1/24 dev eth0")
	s := listen(t, node, any4, 7000)
	ip(t, addAddress("eth0", "10.0.1.1"), addAddress("eth0", "10.0.2.1"))
	s.comesToServe(t, node, "10.0.2.1")
	must(t, rival.Close())
	s.comesToServe(t, node, "10.0.1.1")
}
