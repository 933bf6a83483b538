package hosts

import (
	"fmt"
	"net"
	"net/netip"
	"runtime"
	"slices"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// checkSpellings expects each spelling to work wherever an address goes, and to be
// reported as the canonical one.
func checkSpellings(t *testing.T, provider, canonical string, spellings ...string) {
	for _, spelling := range spellings {
		t.Run(provider+" "+spelling, func(t *testing.T) {
			must(t, adapter.CheckAddress(addr(spelling)))
			source, err := adapter.ResolveAddress(addr(spelling))
			must(t, err)
			must(t, adapter.CheckAddress(source))

			node := open(t, provider, spelling)
			must(t, node.NewConnector().Bind(netip.AddrPortFrom(addr(spelling), 0)))
			s := listen(t, open(t, provider, canonical), addr(spelling), 0)
			bound, err := s.listener.GetLocalAddress()
			must(t, err)
			fixture.Equal(t, "the listener's address", bound.Addr().String(), canonical)
			reported, err := s.visit(t, node, addr(spelling))
			must(t, err)
			fixture.Equal(t, "the connection's address", reported.String(), canonical)
		})
	}
}

func checkAllSpellings(t *testing.T) {
	for _, provider := range softProviders {
		checkSpellings(t, provider, "127.0.0.1", "127.0.0.1", "::ffff:127.0.0.1", "::ffff:127.0.0.1%lo")
		checkSpellings(t, provider, "127.0.1.1", "127.0.1.1")
		checkSpellings(t, provider, "::1", "::1", "::1%lo", "::1%1")
		node := open(t, provider, "127.0.0.1")
		listen(t, node, addr("127.0.1.1"), 0).serves(t, node, "127.0.1.1")
		listen(t, node, addr("::ffff:0.0.0.0"), 0).serves(t, node, "127.0.1.1")
		listen(t, node, addr("::%lo"), 0).serves(t, node, "::1")
	}
	checkSpellings(t, "iwarp", "10.0.0.1", "::ffff:10.0.0.1")
	checkSpellings(t, "iwarp", "fd00::1", "fd00::1", "fd00::1%eth0")
	checkSpellings(t, "iwarp", "fe80::7%eth0", "fe80::7%eth0", "fe80::7%77")
}

func makeEth0(t *testing.T) {
	commands := cable("eth0", "10.0.0.1", "fd00::1", "fe80::7")
	commands[0] = "link add eth0 index 77 type veth peer name eth0-far index 78"
	ip(t, commands...)
}

func TestEverySpellingOfAnAddressWorks(t *testing.T) {
	if !isolate(t) {
		return
	}
	makeEth0(t)
	checkAllSpellings(t)
	ip(t, "route add local 10.5.0.0/16 dev lo", "address add 10.6.0.1 peer 10.6.0.2 dev eth0", "address add 10.7.0.1/24 dev eth0 label eth0:1")
	for _, address := range []string{"10.5.1.2", "10.6.0.1", "10.7.0.1"} {
		checkSpellings(t, "iwarp", address, address)
	}
}

func TestAmbiguousAddressIsExplained(t *testing.T) {
	if !isolate(t) {
		return
	}
	makeEth0(t)
	want(t, adapter.CheckAddress(addr("fe80::7")), nd.InvalidAddress, "fe80::7%eth0")
	_, err := adapter.ResolveAddress(addr("fe80::7"))
	want(t, err, nd.InvalidAddress, "zone")
	_, err = adapter.ResolveAddress(addr("fe80::7%typo"))
	want(t, err, nd.InvalidAddress, `"typo"`)
	end := open(t, "iwarp", "fe80::7%eth0").NewEnd(qp.Config{})
	want(t, end.Connector.Connect(t.Context(), end.QueuePair, netip.MustParseAddrPort("[fe80::7%typo]:7000"), cm.Params{}), nd.InvalidAddress, `"typo"`)
	ip(t, "link set eth0 down")
	want(t, adapter.CheckAddress(addr("10.0.0.1")), nd.InvalidAddress, "ip link set eth0 up")
}

// forbidNetlink does to the process what systemd's RestrictAddressFamilies does.
func forbidNetlink(t *testing.T) {
	const call, firstArgument = 0, 16 // offsets in struct seccomp_data
	const load, equals, verdict = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, unix.BPF_RET | unix.BPF_K
	filter := []unix.SockFilter{
		{Code: load, K: call},
		{Code: equals, K: unix.SYS_SOCKET, Jf: 3},
		{Code: load, K: firstArgument},
		{Code: equals, K: unix.AF_NETLINK, Jf: 1},
		{Code: verdict, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EAFNOSUPPORT)},
		{Code: verdict, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&program))); errno != 0 {
		t.Fatal(errno)
	}
	if _, err := net.Interfaces(); err == nil {
		t.Fatal("netlink still works")
	}
}

func TestAllWorksWithoutNetlink(t *testing.T) {
	if !isolate(t) {
		return
	}
	makeEth0(t)
	forbidNetlink(t)
	checkAllSpellings(t)
	all, err := adapter.QueryAddressList(0)
	must(t, err)
	for _, address := range []string{"127.0.0.1", "::1", "10.0.0.1", "fe80::7%eth0"} {
		if !slices.Contains(all, addr(address)) {
			t.Errorf("%s is not among %v", address, all)
		}
	}
	_, err = adapter.List()
	must(t, err)

	// A wildcard still learns of an address, here a second one on the interface.
	node := open(t, "iwarp", "10.0.0.1")
	s := listen(t, node, any4, 0)
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	must(t, err)
	defer unix.Close(socket)
	request, err := unix.NewIfreq("eth0:1")
	must(t, err)
	must(t, request.SetInet4Addr([]byte{10, 0, 1, 1}))
	must(t, unix.IoctlIfreq(socket, unix.SIOCSIFADDR, request))
	s.comesToServe(t, node, "10.0.1.1")
}

// crowd returns the commands that make 250 interfaces with 1,000 addresses.
func crowd() (commands []string) {
	for i := range 125 {
		name := fmt.Sprint("veth", i)
		commands = append(commands, cable(name)...)
		for j := range 4 {
			commands = append(commands, addAddress(name, fmt.Sprintf("10.%d.%d.1", 100+j, i)), addAddress(name+"-far", fmt.Sprintf("fd01:%d:%d::1", j, i)))
		}
	}
	return commands
}

// setUpCost returns the bytes that it takes to resolve an address, open it, listen on
// it and on the wildcard, and connect. What a process learns of other interfaces shows there.
func setUpCost(t *testing.T, provider string, address netip.Addr) (bytes uint64) {
	const rounds = 3
	wildcard := any6
	if address.Is4() {
		wildcard = any4
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	began := time.Now()
	for range rounds {
		_, err := adapter.ResolveAddress(address)
		must(t, err)
		node := open(t, provider, address.String())
		listen(t, node, address, 0).serves(t, node, address.String())
		if provider != "ibv" { // There it has to ask of each interface whether it is the device's.
			listen(t, node, wildcard, 0).serves(t, node, address.String())
		}
		must(t, node.Adapter.Close())
	}
	runtime.ReadMemStats(&after)
	bytes = (after.TotalAlloc - before.TotalAlloc) / rounds
	t.Logf("%s %v: %d KiB and %v", provider, address, bytes>>10, time.Since(began)/rounds)
	return bytes
}

func TestSetUpCostsTheSameOnACrowdedHost(t *testing.T) {
	if !isolate(t) {
		return
	}
	makeEth0(t)
	targets := []fixture.Target{
		{Provider: "shm", Address: addr("127.0.0.1")}, {Provider: "shm", Address: addr("::1")},
		{Provider: "iwarp", Address: addr("127.0.0.1")}, {Provider: "iwarp", Address: addr("10.0.0.1")},
		{Provider: "iwarp", Address: addr("fd00::1")}, {Provider: "iwarp", Address: addr("fe80::7%eth0")},
	}
	var bare []uint64
	for _, target := range targets {
		bare = append(bare, setUpCost(t, target.Provider, target.Address))
	}
	ip(t, crowd()...)
	for i, target := range targets {
		checkCost(t, target.Provider, target.Address, bare[i])
	}
}

func checkCost(t *testing.T, provider string, address netip.Addr, bare uint64) {
	if crowded := setUpCost(t, provider, address); crowded > bare*5/4 {
		t.Errorf("%s at %v takes %d KiB on a crowded host, and %d KiB on a bare one", provider, address, crowded>>10, bare>>10)
	}
}
