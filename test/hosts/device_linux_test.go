package hosts

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os/exec"
	"slices"
	"testing"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

const scratchAddress = "203.0.113.1"

// eachDriver runs test with the interface "scratch". It changes the system, so it
// needs the test guest, which alone has both devices and a peer.
func eachDriver(t *testing.T, test func(t *testing.T, driver string)) {
	testenv.NeedDevices(t)
	testenv.NeedPeer(t)
	for _, driver := range []string{"rxe", "siw"} {
		t.Run("ibv-"+driver, func(t *testing.T) {
			ip(t, "link add scratch type dummy", "address add "+scratchAddress+"/28 dev scratch", "link set scratch up")
			t.Cleanup(func() { must(t, fixture.Go(t, exec.Command("ip", "link", "delete", "scratch").Run)()) })
			test(t, driver)
		})
	}
}

func addDevice(t *testing.T, driver string) {
	run(t, exec.Command("rdma", "link", "add", "scratch", "type", driver, "netdev", "scratch"))
}

func deleteDevice(t *testing.T) {
	t.Helper()
	must(t, fixture.Go(t, exec.Command("rdma", "link", "delete", "scratch").Run)())
}

func TestWildcardFollowsADevicesAddresses(t *testing.T) {
	eachDriver(t, func(t *testing.T, driver string) {
		addDevice(t, driver)
		node := open(t, "ibv", scratchAddress)
		s := listen(t, node, any4, 0)
		s.serves(t, node, scratchAddress)
		ip(t, "address add 203.0.113.2/28 dev scratch")
		s.comesToServe(t, node, "203.0.113.2")
	})
}

func TestSpellingsOfADevicesAddress(t *testing.T) {
	eachDriver(t, func(t *testing.T, driver string) {
		ip(t, addAddress("scratch", "2001:db8:1::1"), addAddress("scratch", "fe80::7"))
		addDevice(t, driver)
		scratch, err := net.InterfaceByName("scratch")
		must(t, err)
		if driver == "siw" {
			checkSpellings(t, "ibv", scratchAddress, "::ffff:"+scratchAddress)
			checkSpellings(t, "ibv", "2001:db8:1::1", "2001:db8:1::1%scratch")
		} else {
			checkSpellings(t, "ibv", "fe80::7%scratch", fmt.Sprint("fe80::7%", scratch.Index))
		}
	})
}

func TestListenerDoesNotHoldUpARemoval(t *testing.T) {
	eachDriver(t, func(t *testing.T, driver string) {
		addDevice(t, driver)
		node := open(t, "ibv", scratchAddress)
		listen(t, node, addr(scratchAddress), 0)
		s, unbound := listen(t, node, any4, 0), node.NewListener()
		request := fixture.Start(t, func(ov *nd.Overlapped) error { return s.listener.GetConnectionRequestAsync(node.NewConnector(), ov) })

		// A request waits at the listener, and its client goes with the device.
		client := open(t, "ibv", scratchAddress).NewEnd(qp.Config{})
		connect := client.StartConnect(node.Listen(0), cm.Params{})
		closed := fixture.Go(t, func() error {
			<-connect.Done()
			return client.Adapter.Close()
		})

		deleteDevice(t)
		want(t, fixture.Outcome(t, request), nd.DeviceRemoved)
		want(t, unbound.Bind(node.AnyPort()), nd.DeviceRemoved)
		must(t, closed())
		must(t, s.listener.Close())
	})
}

func TestClosedAdapterDoesNotHoldUpARemoval(t *testing.T) {
	eachDriver(t, func(t *testing.T, driver string) {
		addDevice(t, driver)
		must(t, open(t, "ibv", scratchAddress).Adapter.Close())
		deleteDevice(t)
	})
}

func TestClosedAdapterDoesNotHoldUpTheRemovalOfTheLastDevice(t *testing.T) {
	testenv.NeedDevices(t)
	testenv.NeedPeer(t)
	for _, device := range [][3]string{{"rxe0", "rxe", "roce0"}, {"siw0", "siw", "eth0"}} {
		must(t, fixture.Go(t, exec.Command("rdma", "link", "delete", device[0]).Run)())
		t.Cleanup(func() { run(t, exec.Command("rdma", "link", "add", device[0], "type", device[1], "netdev", device[2])) })
	}
	TestClosedAdapterDoesNotHoldUpARemoval(t)
}

// awaitListing asks for the addresses only when changes says so.
func awaitListing(t *testing.T, changes <-chan struct{}, flags nd.QueryFlags, address netip.Addr, isListed bool) {
	t.Helper()
	for range changes {
		all, err := adapter.QueryAddressList(flags)
		must(t, err)
		if slices.Contains(all, address) == isListed {
			return
		}
	}
	t.Fatalf("the watch ended before it told of %v", address)
}

func TestWatchTellsOfDevices(t *testing.T) {
	eachDriver(t, func(t *testing.T, driver string) {
		changes := adapter.WatchAddresses(fixture.Context(t))
		addDevice(t, driver)
		awaitListing(t, changes, nd.QueryExcludeEmulatorAddresses, addr(scratchAddress), true)
		changes = adapter.WatchAddresses(fixture.Context(t))
		deleteDevice(t)
		awaitListing(t, changes, nd.QueryExcludeEmulatorAddresses, addr(scratchAddress), false)
	})
}

func TestWatchTellsOfAddresses(t *testing.T) {
	if !isolate(t) {
		return
	}
	fixture.CheckLeaks(t)
	ctx, cancel := context.WithCancel(fixture.Context(t))
	changes := adapter.WatchAddresses(ctx)
	ip(t, cable("eth0", "10.0.0.1")...)
	awaitListing(t, changes, 0, addr("10.0.0.1"), true)
	ip(t, "link set eth0 down")
	awaitListing(t, changes, 0, addr("10.0.0.1"), false)
	cancel()
	for range changes { //nolint:revive // The loop ends once the channel is closed.
	}
}

func TestDeviceSetUpCostsTheSameOnACrowdedHost(t *testing.T) {
	devices := testenv.NeedDevices(t)
	testenv.NeedPeer(t)
	var bare []uint64
	for _, address := range devices {
		bare = append(bare, setUpCost(t, "ibv", address))
	}
	var commands []string
	for i := range 50 {
		commands = append(commands, fmt.Sprintf("link add crowd%d group 7 type dummy", i))
		for j := range 20 {
			commands = append(commands, addAddress(fmt.Sprint("crowd", i), fmt.Sprintf("10.%d.%d.1", 100+j, i)))
		}
	}
	ip(t, commands...)
	defer ip(t, "link delete group 7")
	for i, address := range devices {
		checkCost(t, "ibv", address, bare[i])
	}
}
