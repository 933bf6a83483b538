package conformance

import (
	"testing"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// unregistered returns SGEs whose token names no region any more.
func unregistered(t *testing.T, e *fixture.End) []nd.SGE {
	t.Helper()
	buffer := e.Zeros(kib)
	sges := buffer.All()
	must(t, buffer.Region.Deregister())
	return sges
}

func TestFailureCancelsRemainingAndLaterRequestsInOrder(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{})
		local, remote, window := client.Zeros(8), server.Zeros(8), client.NewWindow()
		postAll := func(tag string, flags nd.OpFlags) {
			must(t, client.Receive(tag, local.All()))
			must(t, client.Send(tag, nil, flags))
			must(t, client.Write(tag, local.All(), remote.At(0), remote.Token(), flags|nd.OpSilentSuccess))
			must(t, client.Read(tag, local.All(), remote.At(0), remote.Token(), flags))
			must(t, client.Bind(tag, local.Region, window, local.Bytes, flags))
			must(t, client.Invalidate(tag, window, flags))
		}
		expectAll := func(tag string) {
			for _, kind := range []nd.RequestType{opReceive, opSend, opWrite, opRead, opBind, opInvalidate} {
				client.Expect(canceled(kind, tag))
			}
		}
		must(t, server.Receive("in", nil))
		must(t, client.Send("bad", unregistered(t, client), nd.OpDefer))
		postAll("remaining", nd.OpDefer)
		client.Expect(failed(opSend, "bad", nd.AccessViolation))
		expectAll("remaining")
		postAll("later", 0)
		expectAll("later")
		client.ExpectNothing()
		want(t, client.Err(), nd.AccessViolation)
		server.Expect(canceled(opReceive, "in"))
		must(t, local.Region.Deregister())
	})
}

func TestBadLocalMemoryFailsTheRequest(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		beyond := func(_ *testing.T, e *fixture.End) []nd.SGE {
			data := make([]byte, kib)
			return []nd.SGE{{Buffer: data, MemoryRegionToken: e.Register(data[:kib-1], fixture.LocalRights).Region.GetLocalToken()}}
		}
		readOnly := func(_ *testing.T, e *fixture.End) []nd.SGE { return e.Register(make([]byte, kib), 0).All() }
		for name, c := range map[string]struct {
			kind nd.RequestType
			sges func(*testing.T, *fixture.End) []nd.SGE
		}{
			"Send with a stale token":       {opSend, unregistered},
			"Send beyond the region":        {opSend, beyond},
			"Write with a stale token":      {opWrite, unregistered},
			"Read beyond the region":        {opRead, beyond},
			"Read into read-only memory":    {opRead, readOnly},
			"Receive with a stale token":    {opReceive, unregistered},
			"Receive beyond the region":     {opReceive, beyond},
			"Receive into read-only memory": {opReceive, readOnly},
		} {
			t.Run(name, func(t *testing.T) {
				client, server := fixture.Pair(t, target, qp.Config{})
				remote := server.Filled(1, kib)
				sges := c.sges(t, client)
				switch c.kind {
				case opReceive:
					must(t, client.Receive("bad", sges))
					must(t, server.Send(nil, remote.All(), 0))
				case opSend:
					must(t, server.Receive(nil, remote.All()))
					must(t, client.Send("bad", sges, 0))
				default:
					must(t, access(client, c.kind, "bad", sges, remote.At(0), remote.Token()))
				}
				client.Expect(failed(c.kind, "bad", nd.AccessViolation))
				want(t, client.AwaitEnd(), nd.AccessViolation)
				fixture.Equal(t, "the last byte, which the request may not touch", sges[0].Buffer[kib-1], 0)
				_ = server.AwaitEnd() // that it ends is the point
			})
		}
	})
}

// Microsoft: NdSendNoReceive.
func TestSendWithoutAReceiveEndsTheConnection(t *testing.T) {
	fixture.EachWithStrict(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{})
		must(t, client.Send("out", client.Zeros(4*mib).All(), 0))
		expectRefusal(t, client, opSend, nd.IOTimeout)
		_ = server.AwaitEnd() // that it ends is the point
		server.ExpectNothing()
	})
}

// Microsoft: ndmval.
func TestMessageLongerThanItsReceiveEndsTheConnection(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{})
		inbox := server.Zeros(1024)
		must(t, server.Receive("short", inbox.SGEs(0, 1023)))
		must(t, server.Receive("next", inbox.All()))
		must(t, client.Send("out", client.Filled(1, 1024).All(), 0))
		server.Expect(failed(opReceive, "short", nd.DataOverrun), canceled(opReceive, "next"))
		want(t, server.Err(), nd.DataOverrun)
		fixture.Equal(t, "the byte after the Receive", inbox.Bytes[1023], 0)
		expectRefusal(t, client, opSend, nd.DataError)
	})
}

// Microsoft: NdReceiveFlushQP.
func TestFlushCancelsTheReceivesOfAnUnconnectedQueuePair(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		end := fixture.Open(t, target).NewEnd(qp.Config{Context: "pair"})
		must(t, end.Receive(0, nil))
		must(t, end.Receive(1, nil))
		must(t, end.Flush())
		must(t, end.ReceiveCQ.Notify(fixture.Context(t), nd.NotifyAny))
		results := make([]nd.Result, 3)
		fixture.Equal(t, "results", results[:end.ReceiveCQ.GetResults(results)], []nd.Result{
			{Status: nd.Canceled, QueuePairContext: "pair", RequestContext: 0, RequestType: opReceive},
			{Status: nd.Canceled, QueuePairContext: "pair", RequestContext: 1, RequestType: opReceive},
		})
		want(t, end.Err(), nd.Canceled, "flushed")
		must(t, end.Flush())
	})
}

func TestFlushSparesOtherQueuePairsOnTheCompletionQueue(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		flushed, itsPeer := fixture.Pair(t, target, qp.Config{})
		config := flushed.Config()
		config.Context = "spared"
		spared, peer := flushed.NewEnd(config), itsPeer.NewEnd(qp.Config{})
		fixture.Join(spared, peer)
		must(t, spared.Receive("kept", nil))
		must(t, flushed.Receive("lost", nil))
		must(t, flushed.Flush())
		flushed.Expect(canceled(opReceive, "lost"))
		spared.ExpectNothing()
		must(t, peer.Send("out", nil, 0))
		spared.Expect(received("kept", 0))
		want(t, itsPeer.AwaitEnd(), nd.ConnectionDisconnected)
	})
}

func TestResultsOutliveTheirQueuePair(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{})
		deliver(t, client, server, 2, 0)
		must(t, server.Receive("unused", nil))
		must(t, server.Close())
		server.Expect(received(0, 0), received(1, 0), canceled(opReceive, "unused"))
		want(t, server.Receive(nil, nil), nd.InvalidHandle, "queue pair is closed")
		want(t, server.Send(nil, nil, 0), nd.InvalidHandle, "queue pair is closed")
		server.ExpectNothing()
	})
}

func TestErrTellsWhatTheDeviceTold(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{})
		must(t, client.Err())
		secret := server.Register(make([]byte, 8), 0)
		must(t, client.Read(nil, client.Zeros(8).All(), secret.At(0), secret.Token(), 0))
		expectRefusal(t, client, opRead, nd.AccessViolation)
		want(t, client.Err(), nd.StatusOf(client.Err()), map[fixture.Transport][]string{
			fixture.SoftIWARP:   {"does not allow that access", "Terminate"},
			fixture.SharedMem:   {"does not allow that access"},
			fixture.RoCE:        {"Read of 8 bytes", "verbs status 10", "vendor code"},
			fixture.DeviceIWARP: {"kernel's log"},
			fixture.ProviderDLL: {"Read of 8 bytes", "does not allow that access"},
		}[target.Transport]...)
	})
}
