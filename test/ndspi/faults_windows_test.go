package ndspi

import (
	"sync/atomic"
	"testing"

	"github.com/netdirect-go/netdirect/internal/ndabi"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// withholdResults has the completion queues look empty while the flag is set.
func (v *vendor) withholdResults() *atomic.Bool {
	withheld := new(atomic.Bool)
	withheld.Store(true)
	v.hook(cqs, func(a arguments, next handler) nd.Status {
		if withheld.Load() {
			return 0
		}
		return next(a)
	}, ndabi.CQGetResults)
	return withheld
}

// ND2's documents disagree on whether a peer's Disconnect flushes.
func TestReceivesAreCanceledThoughTheVendorWaitsForFlush(t *testing.T) {
	v := newVendor(t)
	client, server := fixture.Pair(t, v.target, qp.Config{})
	var flushes atomic.Int32
	withheld := v.withholdResults()
	v.hook(pairs, func(a arguments, next handler) nd.Status {
		if flushes.Add(1) == 2 { // one at each end
			withheld.Store(false)
		}
		return next(a)
	}, ndabi.QPFlush)
	must(t, server.Receive("in", nil))
	must(t, client.Connector.Disconnect(fixture.Context(t)))
	server.Expect(fixture.Failed(nd.RequestTypeReceive, "in", nd.Canceled))
	want(t, server.Err(), nd.ConnectionDisconnected)
	fixture.Equal(t, "results were still withheld", withheld.Load(), false)
}

func TestAQueuePairThatNeverFlushesIsReleasedBeforeItsBuffersReturn(t *testing.T) {
	v := newVendor(t)
	end := fixture.Open(t, v.target).NewEnd(qp.Config{})
	v.withholdResults()
	var released atomic.Bool
	v.hook(pairs, func(a arguments, next handler) nd.Status {
		defer released.Store(true)
		return next(a)
	}, ndabi.Release)
	must(t, end.Receive("in", end.Zeros(8).All()))
	must(t, end.Flush())
	end.Expect(fixture.Failed(nd.RequestTypeReceive, "in", nd.Canceled))
	fixture.Equal(t, "released", released.Load(), true)
}

func TestASilentSuccessStaysSilentThoughTheVendorRefusesPostsAfterDisconnect(t *testing.T) {
	v := newVendor(t)
	client, server := fixture.Pair(t, v.target, qp.Config{})
	must(t, server.Receive("in", nil))
	must(t, client.Send("out", nil, nd.OpSilentSuccess))
	server.Expect(fixture.Received("in", 0))
	v.hook(connectors, func(a arguments, next handler) nd.Status {
		v.fail(pairs, nd.ConnectionInvalid, ndabi.QPWrite)
		return next(a)
	}, ndabi.ConnectorDisconnect)
	must(t, client.Connector.Disconnect(fixture.Context(t)))
	client.ExpectNothing()
}

func TestAShortReceiveIsDataOverrunHoweverTheVendorSpellsIt(t *testing.T) {
	v := newVendor(t)
	v.hookResults(func(_ uintptr, result *ndabi.Result) {
		if result.Status == nd.DataOverrun {
			result.Status, result.RequestType = nd.BufferOverflow, nd.RequestTypeSend // as a card's failures lack their type
		}
	})
	client, server := fixture.Pair(t, v.target, qp.Config{})
	must(t, server.Receive("in", server.Zeros(7).All()))
	must(t, client.Send("out", client.Zeros(8).All(), 0))
	server.Expect(fixture.Failed(nd.RequestTypeReceive, "in", nd.DataOverrun))
	want(t, server.Err(), nd.DataOverrun, "too long")
}

func TestARefusedPostFailsItsRequest(t *testing.T) {
	v := newVendor(t)
	client, server := fixture.Pair(t, v.target, qp.Config{})
	v.fail(pairs, nd.InsufficientResources, ndabi.QPSend)
	must(t, client.Send("out", client.Zeros(8).All(), 0))
	client.Expect(fixture.Failed(nd.RequestTypeSend, "out", nd.InsufficientResources))
	want(t, client.Err(), nd.InsufficientResources, "cannot post a Send of 8 bytes")
	want(t, server.AwaitEnd(), nd.ConnectionDisconnected)
}

func TestARemovalEndsEveryWait(t *testing.T) {
	v := newVendor(t)
	client, _ := fixture.Pair(t, v.target, qp.Config{})
	listener := client.Listen(0)
	must(t, client.Receive("in", client.Zeros(8).All()))
	waits := []*nd.Overlapped{
		fixture.Start(t, func(ov *nd.Overlapped) error { return client.NewCQ(1).NotifyAsync(nd.NotifyAny, ov) }),
		fixture.Start(t, func(ov *nd.Overlapped) error { return listener.GetConnectionRequestAsync(client.NewConnector(), ov) }),
	}
	v.fail(pairs, nd.DeviceRemoved, ndabi.QPSend, ndabi.QPWrite, ndabi.QPFlush)
	v.fail(regions, nd.DeviceRemoved, ndabi.RegionDeregister)
	must(t, client.Send("out", nil, 0))
	for _, wait := range waits {
		want(t, fixture.Outcome(t, wait), nd.DeviceRemoved)
	}
	want(t, client.Err(), nd.DeviceRemoved, "open it again")
}
