package conformance

import (
	"testing"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestRefusedConnectLeavesConnectorAndQueuePairForARetry(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Ends(t, target, qp.Config{})
		must(t, client.Receive("early", nil))
		listener := server.Reserve()
		want(t, outcome(t, client.StartConnect(listener, cm.Params{})),
			nd.ConnectionRefused, listener.Address.String(), "provider "+target.Provider)

		must(t, listener.Listen(0))
		for _, size := range []int{server.Info.MaxCalleeData, 0, 7} {
			doorman := server.NewEnd(qp.Config{})
			connect := fixture.Request(client, doorman, listener, cm.Params{})
			must(t, doorman.Connector.Reject(fixture.Pattern(size, size)))
			want(t, outcome(t, connect), nd.ConnectionRefused)
			expectPrivateData(t, client, fixture.Pattern(size, size))
			want(t, doorman.Connector.Accept(fixture.Context(t), doorman.QueuePair, cm.Params{}), nd.ConnectionInvalid, "spent")
		}

		must(t, client.Err())
		fixture.Finish(client, server, fixture.Request(client, server, listener, cm.Params{}), cm.Params{})
		must(t, server.Send(nil, nil, 0))
		client.Expect(received("early", 0))
	})
}

func TestBoundConnectorRetriesFromItsPort(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Ends(t, target, qp.Config{})
		chosen, listener := bindPrivatePort(t, target, client.Connector.Bind), server.Reserve()
		want(t, outcome(t, client.StartConnect(listener, cm.Params{})), nd.ConnectionRefused)
		fixture.Join(client, server)
		local, _ := addresses(t, client)
		fixture.Equal(t, "the local address", local.String(), chosen.String())
	})
}

func TestClosingAConnectorRefusesTheRequestItHolds(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Ends(t, target, qp.Config{})
		connect := fixture.Request(client, server, server.Listen(0), cm.Params{})
		must(t, server.Connector.Close())
		want(t, outcome(t, connect), nd.ConnectionRefused)
	})
}

// expectAborted checks the fate of an Accept whose peer did not complete.
func expectAborted(t *testing.T, server *fixture.End, accept *nd.Overlapped) {
	t.Helper()
	if err := outcome(t, accept); err != nil || server.Target.Has(fixture.AcceptAwaitsComplete) {
		want(t, err, nd.ConnectionAborted, "Accept", "peer")
		want(t, server.Err(), nd.ConnectionAborted)
		want(t, server.Connector.Accept(fixture.Context(t), server.QueuePair, cm.Params{}), nd.ConnectionInvalid, "spent")
	}
	server.Expect(canceled(opReceive, "in"))
}

// Microsoft: NdConnReject, NdConnClose and NdDualConnection, which expect
// ConnectionRefused where MS-MPI and the documentation expect ConnectionAborted.
func TestAcceptIsAbortedByAPeerThatDoesNotComplete(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		reason := []byte("changed my mind")
		for way, leave := range map[string]func(*fixture.End) error{
			"Reject":            func(e *fixture.End) error { return e.Connector.Reject(reason) },
			"connector's Close": func(e *fixture.End) error { return e.Connector.Close() },
			"adapter's Close":   func(e *fixture.End) error { return e.Adapter.Close() },
		} {
			t.Run(way, func(t *testing.T) {
				client, server := fixture.Ends(t, target, qp.Config{})
				must(t, server.Receive("in", nil))
				connect := fixture.Request(client, server, server.Listen(0), cm.Params{})
				accept := server.StartAccept(cm.Params{})
				must(t, outcome(t, connect))
				must(t, leave(client))
				expectAborted(t, server, accept)
				if client.Err() == nil {
					t.Error("the client's queue pair has not ended")
				}
				if way == "Reject" && target.Has(fixture.ActiveRejectData) {
					expectPrivateData(t, server, reason)
				}
			})
		}
	})
}

func TestAcceptIsAbortedByAPeerThatGaveUpBefore(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Ends(t, target, qp.Config{})
		must(t, server.Receive("in", nil))
		connect := fixture.Request(client, server, server.Listen(0), cm.Params{})
		must(t, client.Connector.CancelOverlappedRequests())
		want(t, connect.Err(), nd.Canceled)
		expectAborted(t, server, server.StartAccept(cm.Params{}))
	})
}

func TestRejectOfAPeerThatGaveUpReturns(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Ends(t, target, qp.Config{})
		fixture.Request(client, server, server.Listen(0), cm.Params{})
		must(t, client.Connector.Close())
		fixture.WantOneOf(t, server.Connector.Reject([]byte("no")), nd.Success, nd.ConnectionAborted)
	})
}

func TestCanceledAcceptEndsBothQueuePairs(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Ends(t, target, qp.Config{})
		must(t, client.Receive("in", nil))
		must(t, server.Receive("in", nil))
		connect := fixture.Request(client, server, server.Listen(0), cm.Params{})
		accept := server.StartAccept(cm.Params{})
		must(t, outcome(t, connect))
		must(t, server.Connector.CancelOverlappedRequests())
		if accept.Err() != nil || target.Has(fixture.AcceptAwaitsComplete) {
			want(t, accept.Err(), nd.Canceled)
			server.Expect(canceled(opReceive, "in"))
		}
		must(t, server.Connector.Close())
		// The client may not have heard yet.
		fixture.WantOneOf(t, client.Connector.CompleteConnect(fixture.Context(t)), nd.Success, nd.ConnectionAborted)
		client.Expect(canceled(opReceive, "in"))
	})
}

func TestCompleteConnectFailsAfterAFlush(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Ends(t, target, qp.Config{})
		must(t, server.Receive("in", nil))
		connect := fixture.Request(client, server, server.Listen(0), cm.Params{})
		accept := server.StartAccept(cm.Params{})
		must(t, outcome(t, connect))
		must(t, client.Flush())
		want(t, client.Connector.CompleteConnect(fixture.Context(t)), nd.Canceled, "flushed")
		want(t, client.Connector.CompleteConnect(fixture.Context(t)), nd.ConnectionInvalid, "spent")
		expectAborted(t, server, accept)
	})
}
