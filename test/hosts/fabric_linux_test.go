package hosts

import (
	"maps"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/ndnet"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// classesOf returns the traffic classes that occur among the chosen packets.
func classesOf(packets []packet, chosen func(packet) bool) []int {
	classes := map[int]bool{}
	for _, p := range packets {
		if chosen(p) {
			classes[p.class] = true
		}
	}
	return slices.Sorted(maps.Keys(classes))
}

// A classCase says what each side is given, and what its packets then carry.
type classCase struct {
	name                   string
	adapter, offer, answer int
	client, server         int
}

func TestIWARPSegmentsCarryTheTrafficClass(t *testing.T) {
	if !isolate(t) {
		return
	}
	take := capture(t, "lo")
	for _, address := range []string{"127.0.0.1", "::1"} {
		for _, c := range []classCase{
			{"none", 0, 0, 0, 0, 0},
			{"the adapter's", 104, 0, 0, 104, 104},
			{"the client's", 0, 106, 0, 104, 0},
			{"each its own", 32, 104, 184, 104, 184},
		} {
			node := fixture.Open(t, fixture.Target{Provider: "iwarp", Address: addr(address)}, adapter.WithTrafficClass(c.adapter))
			client, server, listener := node.NewEnd(qp.Config{}), node.NewEnd(qp.Config{}), node.Listen(0)
			fromClient := func(p packet) bool { return p.to == listener.Address }
			fromServer := func(p packet) bool { return p.from == listener.Address }
			what := address + ", " + c.name

			connect := fixture.Request(client, server, listener, cm.Params{TrafficClass: c.offer})
			opening := take()
			fixture.Equal(t, what+": the client's opening", classesOf(opening, fromClient), []int{c.client})
			fixture.Equal(t, what+": the listener's answer", classesOf(opening, fromServer), []int{c.adapter})
			fixture.Finish(client, server, connect, cm.Params{TrafficClass: c.answer})
			take()
			fixture.Ping(client, server)
			fixture.Ping(server, client)
			data := take()
			fixture.Equal(t, what+": the client's data", classesOf(data, fromClient), []int{c.client})
			fixture.Equal(t, what+": the server's data", classesOf(data, fromServer), []int{c.server})
		}
	}
}

func TestNdnetTakesTheTrafficClassFromTheEnvironment(t *testing.T) {
	if !isolate(t) {
		return
	}
	t.Setenv("ND_PROVIDER", "iwarp")
	t.Setenv("ND_TRAFFIC_CLASS", "DSCP 26")
	take := capture(t, "lo")
	listener, err := ndnet.Listen(":0")
	must(t, err)
	defer listener.Close()
	served := fixture.Go(t, func() error {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		defer conn.Close()
		_, err = conn.Write([]byte{1})
		return err
	})
	port := netip.MustParseAddrPort(listener.Addr().String()).Port()
	conn, err := ndnet.Dial(fixture.Context(t), netip.AddrPortFrom(addr("127.0.0.1"), port).String())
	must(t, err)
	defer conn.Close()
	_, err = conn.Read(make([]byte, 1))
	must(t, err)
	must(t, served())
	packets := take()
	hasData := func(p packet) bool { return len(p.rest) > int(p.rest[12]>>4)*4 }
	fixture.Equal(t, "the client's classes", classesOf(packets, func(p packet) bool { return hasData(p) && p.to.Port() == port }), []int{104})
	fixture.Equal(t, "the server's classes", classesOf(packets, func(p packet) bool { return hasData(p) && p.from.Port() == port }), []int{104})
}

var nearAddress, farAddress = addr("203.0.113.1"), addr("203.0.113.2")

// joinTwoDevices puts a Soft-RoCE device on each end of the cable "near", since one
// device's packets to itself never reach its interface. That needs the test guest.
func joinTwoDevices(t *testing.T) (near, far fixture.Target) {
	testenv.NeedDevices(t)
	testenv.NeedPeer(t)
	ip(t, append(cable("near", nearAddress.String()), addAddress("near-far", farAddress.String()))...)
	t.Cleanup(func() { must(t, fixture.Go(t, exec.Command("ip", "link", "delete", "near").Run)()) })
	for _, name := range []string{"near", "near-far"} {
		must(t, os.WriteFile("/proc/sys/net/ipv4/conf/"+name+"/accept_local", []byte("1"), 0))
		run(t, exec.Command("rdma", "link", "add", name, "type", "rxe", "netdev", name))
	}
	return fixture.DeviceTarget(nearAddress), fixture.DeviceTarget(farAddress)
}

// reliableFrom chooses the packets of reliable connections that an address sends
// over RoCE, which leaves out the connection manager's datagrams.
func reliableFrom(address netip.Addr) func(packet) bool {
	const roce, udpHeader = 4791, 8
	return func(p packet) bool {
		return p.from.Addr() == address && p.to.Port() == roce && p.rest[udpHeader]>>5 == 0
	}
}

func TestDevicePacketsCarryTheTrafficClass(t *testing.T) {
	near, far := joinTwoDevices(t)
	take := capture(t, "near")
	for _, c := range []classCase{
		{"none", 0, 0, 0, 0, 0},
		{"the adapter's", 104, 0, 0, 104, 104},
		{"the client's", 0, 106, 0, 104, 104},
		{"the server's", 0, 0, 184, 0, 184},
		{"each its own", 32, 104, 184, 104, 184},
	} {
		option := adapter.WithTrafficClass(c.adapter)
		client, server := fixture.Open(t, near, option).NewEnd(qp.Config{}), fixture.Open(t, far, option).NewEnd(qp.Config{})
		fixture.JoinWith(client, server, cm.Params{TrafficClass: c.offer}, cm.Params{TrafficClass: c.answer})
		take()
		fixture.Ping(client, server)
		fixture.Ping(server, client)
		packets := take()
		fixture.Equal(t, c.name+": the client's classes", classesOf(packets, reliableFrom(nearAddress)), []int{c.client})
		fixture.Equal(t, c.name+": the server's classes", classesOf(packets, reliableFrom(farAddress)), []int{c.server})
		must(t, client.Adapter.Close())
		must(t, server.Adapter.Close())
	}
}

func TestDeviceRetriesAsOftenAsItIsTold(t *testing.T) {
	near, far := joinTwoDevices(t)
	take := capture(t, "near")
	quick, slow := 20*time.Millisecond, time.Hour
	// With the slow timeout, a request would outlast the test.
	client := fixture.Open(t, near, adapter.WithACKTimeout(quick), adapter.WithRetryCount(2)).NewEnd(qp.Config{})
	server := fixture.Open(t, near, adapter.WithACKTimeout(slow)).NewEnd(qp.Config{})
	peer := fixture.Open(t, far)
	fixture.JoinWith(client, peer.NewEnd(qp.Config{}), cm.Params{}, cm.Params{})
	fixture.JoinWith(peer.NewEnd(qp.Config{}), server, cm.Params{ACKTimeout: slow}, cm.Params{ACKTimeout: quick, RetryCount: 4})

	must(t, os.WriteFile("/proc/sys/net/ipv4/conf/near-far/accept_local", []byte("0"), 0))
	for end, retries := range map[*fixture.End]int{client: 2, server: 4} {
		take()
		must(t, end.Send(nil, nil, 0))
		end.Expect(fixture.Failed(nd.RequestTypeSend, nil, nd.IOTimeout))
		sent := slices.DeleteFunc(take(), func(p packet) bool { return !reliableFrom(nearAddress)(p) })
		fixture.Equal(t, "the number of packets", len(sent), 1+retries)
	}
	must(t, os.WriteFile("/proc/sys/net/ipv4/conf/near-far/accept_local", []byte("1"), 0))
}
