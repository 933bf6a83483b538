package ndspi

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/internal/ndabi"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/srq"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// mlx4 is a vendor with the habits of the mlx4 provider in the Windows OFED sources.
type mlx4 struct {
	*vendor
	spent sync.Map // the queue pairs whose Connect has failed

	mu         sync.Mutex
	unfinished map[request]func(nd.Status) // Binds and Invalidates whose results are not taken
	contexts   map[uintptr]uintptr         // of each queue pair
}

type request struct{ pairContext, context uintptr }

func newMLX4(t *testing.T) *mlx4 {
	v := &mlx4{vendor: newVendor(t), unfinished: map[request]func(nd.Status){}, contexts: map[uintptr]uintptr{}}
	v.fail(adapters, nd.Status(windows.E_NOTIMPL), ndabi.AdapterCreateSharedReceiveQueue)
	v.fail(cqs, nd.Status(windows.E_NOTIMPL), ndabi.CQResize)
	v.listBareAddresses()
	v.spendRefusedPairs()
	v.finishWindowsInGetResults()
	return v
}

// listBareAddresses has an adapter give an array of SOCKADDR_INET for a SOCKET_ADDRESS_LIST.
func (v *mlx4) listBareAddresses() {
	v.hook(adapters, func(a arguments, _ handler) nd.Status {
		size := at[uint32](a[2])
		room := *size
		if *size = ndabi.MaxSockaddrSize; room < *size {
			return nd.BufferOverflow
		}
		copy(unsafe.Slice(at[byte](a[1]), room), ndabi.AppendSockaddr(nil, netip.AddrPortFrom(v.target.Address, 0)))
		return nd.Success
	}, ndabi.AdapterQueryAddressList)
}

// spendRefusedPairs flushes the queue pair of a Connect that fails, and refuses it from then on.
// The Connect waits in the call.
func (v *mlx4) spendRefusedPairs() {
	v.hook(connectors, func(a arguments, next handler) nd.Status {
		if _, isSpent := v.spent.Load(v.contextOf(a[1])); isSpent {
			return nd.ConnectionInvalid
		}
		status := v.atOnce(8)(a, next)
		if status.Failed() {
			v.spent.Store(v.contextOf(a[1]), nil)
			_ = invoke(ndabi.QPFlush, arguments{a[1]})
		}
		return status
	}, ndabi.ConnectorConnect)
	v.hook(adapters, func(a arguments, next handler) nd.Status {
		status := next(a)
		v.mu.Lock()
		defer v.mu.Unlock()
		v.contexts[*at[uintptr](a[10])] = a[4]
		return status
	}, ndabi.AdapterCreateQueuePair)
}

func (v *mlx4) contextOf(pair uintptr) uintptr {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.contexts[pair]
}

// finishWindowsInGetResults has a Bind or Invalidate hold its window until its result is
// taken. Only then does an Invalidate take effect.
func (v *mlx4) finishWindowsInGetResults() {
	hold := func(a arguments, window uintptr, effect func()) {
		_ = invoke(ndabi.AddRef, arguments{window})
		key := request{v.contextOf(a[0]), a[1]}
		v.mu.Lock()
		defer v.mu.Unlock()
		v.unfinished[key] = func(status nd.Status) {
			if status == nd.Success {
				effect()
			}
			_ = invoke(ndabi.Release, arguments{window})
		}
	}
	v.hook(pairs, func(a arguments, next handler) nd.Status {
		hold(a, a[3], func() {})
		return next(a)
	}, ndabi.QPBind)
	v.hook(pairs, func(a arguments, next handler) nd.Status {
		const noContext, anyToken = ^uintptr(0), 1
		hold(a, a[2], func() { _ = next(arguments{a[0], noContext, a[2], uintptr(nd.OpSilentSuccess)}) })
		return invoke(ndabi.QPWrite, arguments{a[0], a[1], 0, 0, 0, anyToken, a[3]})
	}, ndabi.QPInvalidate)
	v.hookResults(func(_ uintptr, result *ndabi.Result) {
		key := request{result.QueuePairContext, result.RequestContext}
		v.mu.Lock()
		defer v.mu.Unlock()
		if finish := v.unfinished[key]; finish != nil {
			finish(result.Status)
			delete(v.unfinished, key)
		}
	})
}

func (v *mlx4) checkFinished() error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if count := len(v.unfinished); count > 0 {
		return fmt.Errorf("the results of %d Binds and Invalidates are not taken", count)
	}
	return nil
}

func TestEveryRequestWorksOnMLX4(t *testing.T) { useEveryRequest(t, newMLX4(t).target) }

func TestAWildcardListensOnMLX4(t *testing.T) {
	v := newMLX4(t)
	client, server := fixture.Ends(t, v.target, qp.Config{})
	addresses, err := server.Adapter.QueryAddressList()
	if must(t, err); !slices.Contains(addresses, v.target.Address) {
		t.Fatalf("the adapter of %v lists %v", v.target.Address, addresses)
	}
	listener := server.NewListener()
	must(t, listener.Bind(netip.AddrPortFrom(netip.IPv4Unspecified(), 0)))
	must(t, listener.Listen(0))
	bound, err := listener.GetLocalAddress()
	must(t, err)
	wildcard := fixture.Listener{Listener: listener, Address: netip.AddrPortFrom(v.target.Address, bound.Port())}
	fixture.Finish(client, server, fixture.Request(client, server, wildcard, cm.Params{}), cm.Params{})
	fixture.Ping(client, server)
}

func TestAWildcardOnAnAdapterWithoutAddressesFails(t *testing.T) {
	v := newMLX4(t)
	node := fixture.Open(t, v.target)
	v.hook(providers, func(a arguments, next handler) nd.Status { // Each address is now another adapter's.
		status := next(a)
		*at[uint64](a[3]) = ^node.Info.AdapterId
		return status
	}, ndabi.ProviderResolveAddress)
	want(t, node.NewListener().Bind(netip.AddrPortFrom(netip.IPv4Unspecified(), 0)), nd.InvalidAddress, "lists no address")
}

func TestASilentInvalidateEndsThePeersAccessOnMLX4(t *testing.T) {
	v := newMLX4(t)
	client, server := fixture.Pair(t, v.target, qp.Config{})
	source, exposed, window := client.Filled(1, 8), server.Zeros(8), server.NewWindow()
	must(t, server.Bind(nil, exposed.Region, window, exposed.Bytes, nd.OpAllowWrite|nd.OpSilentSuccess))
	token := window.GetRemoteToken()
	must(t, server.Invalidate(nil, window, nd.OpSilentSuccess))
	fixture.Eventually(t, v.checkFinished) // Nobody polls.
	fixture.Ping(server, client)
	server.ExpectNothing()

	must(t, client.Write(nil, source.All(), exposed.At(0), token, nd.OpSilentSuccess))
	want(t, server.AwaitEnd(), nd.AccessViolation)
	fixture.SameBytes(t, "the window's bytes", exposed.Bytes, make([]byte, 8))
}

func TestABindThatMustWaitForRoomIsRefusedAndWorksLater(t *testing.T) {
	v := newMLX4(t)
	v.hook(adapters, func(a arguments, next handler) nd.Status {
		status := next(a)
		at[ndabi.AdapterInfo](a[1]).MaxCompletionQueueDepth = 16 // of which 2 are for hidden results
		return status
	}, ndabi.AdapterQuery)
	client, server := fixture.Pair(t, v.target, qp.Config{InitiatorQueueDepth: 8, ReceiveQueueDepth: 4})
	source, exposed, window := client.Filled(1, 8), server.Zeros(8), server.NewWindow()
	bind := func() error {
		return server.Bind(nil, exposed.Region, window, exposed.Bytes, nd.OpAllowWrite|nd.OpSilentSuccess)
	}
	withheld := v.withholdResults()
	must(t, errors.Join(bind(), server.Invalidate(nil, window, nd.OpSilentSuccess)))
	want(t, bind(), nd.NoMoreEntries, "post again")
	withheld.Store(false)
	postWhenThereIsRoom(t, bind)
	fixture.Ping(server, client)

	must(t, client.Write("write", source.All(), exposed.At(0), window.GetRemoteToken(), 0))
	client.Expect(fixture.Done(nd.RequestTypeWrite, "write"))
	fixture.Ping(client, server)
	fixture.SameBytes(t, "the window's bytes", exposed.Bytes, source.Bytes)
	server.ExpectNothing()
}

func TestARefusedConnectLeavesTheQueuePairAsItWasOnMLX4(t *testing.T) {
	v := newMLX4(t)
	client, server := fixture.Ends(t, v.target, qp.Config{})
	must(t, client.Receive("in", nil))
	connect := fixture.Request(client, server, server.Listen(0), cm.Params{})
	must(t, server.Connector.Reject(nil))
	want(t, fixture.Outcome(t, connect), nd.ConnectionRefused)
	client.ExpectNothing()

	client.Connector, server.Connector = client.NewConnector(), server.NewConnector()
	fixture.Join(client, server)
	must(t, client.Write(nil, nil, 0, 0, 0)) // The connecting side speaks first.
	client.Expect(fixture.Done(nd.RequestTypeWrite, nil))
	must(t, server.Send(nil, nil, nd.OpSilentSuccess))
	client.Expect(fixture.Received("in", 0))
}

func TestMLX4HasNoSharedReceiveQueuesThoughItReportsADepth(t *testing.T) {
	node := fixture.Open(t, newMLX4(t).target)
	fixture.Equal(t, "MaxSharedReceiveQueueDepth", node.Info.MaxSharedReceiveQueueDepth, 0)
	_, err := node.Adapter.CreateSharedReceiveQueue(srq.Config{})
	want(t, err, nd.NotSupported, "no shared receive queues")
	want(t, node.NewCQ(4).Resize(8), nd.NotSupported)
}
