package stats

import (
	"errors"
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/srq"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestMain(m *testing.M) { fixture.Main(m) }

// work is the part of the stats that depends on neither time nor the connection.
type work struct {
	Initiator, Receive nd.QueueStats
	Oldest             nd.RequestType
	WaitsFor           nd.Waits
}

// awaitWork returns the first stats that show the work. An idle initiator queue must have no oldest request.
func awaitWork(t *testing.T, end *fixture.End, want work) (stats nd.QueuePairStats) {
	t.Helper()
	if want.Initiator.Outstanding == 0 {
		want.Oldest = nd.RequestTypeNone
	}
	fixture.Eventually(t, func() error {
		stats = end.Stats()
		if diff := cmp.Diff(want, work{stats.Initiator, stats.Receive, stats.Oldest, stats.WaitsFor}); diff != "" {
			return errors.New("stats (-want +got):\n" + diff)
		}
		return nil
	})
	return stats
}

func isSoftware(target fixture.Target) bool {
	return target.Provider == "shm" || target.Provider == "iwarp"
}

var small = qp.Config{InitiatorQueueDepth: 2, ReceiveQueueDepth: 2}

func TestStatsFollowAConnectionFromStartToEnd(t *testing.T) {
	fixture.Each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Ends(t, target, qp.Config{})
		wantState := func(end *fixture.End, state nd.QueuePairState, local, peer netip.AddrPort) nd.QueuePairStats {
			t.Helper()
			stats := end.Stats()
			fixture.Equal(t, "the state and addresses", fmt.Sprint(stats.State, stats.Local, stats.Peer), fmt.Sprint(state, local, peer))
			return stats
		}
		var none netip.AddrPort
		deaf := server.Reserve()
		fixture.Want(t, fixture.Outcome(t, client.StartConnect(deaf, fixture.Reads)), nd.ConnectionRefused)
		wantState(client, nd.StateUnconnected, none, none)

		listener := server.Listen(0)
		connect := fixture.Request(client, server, listener, cm.Params{InboundReadLimit: 2, OutboundReadLimit: 4})
		wantState(client, nd.StateConnecting, none, listener.Address)
		fixture.Finish(client, server, connect, cm.Params{InboundReadLimit: 4, OutboundReadLimit: 2})
		local, err := client.Connector.GetLocalAddress()
		fixture.Must(t, err)
		mine, theirs := wantState(client, nd.StateConnected, local, listener.Address), wantState(server, nd.StateConnected, listener.Address, local)
		fixture.Must(t, mine.Err)
		fixture.Equal(t, "the read limits", [2]int{mine.InboundReadLimit, mine.OutboundReadLimit}, [2]int{2, 4})
		fixture.Equal(t, "whether the IDs grow", 0 < mine.ID && mine.ID < theirs.ID, true)
		fixture.Equal(t, "whether it has a device's number", mine.Number != 0, target.IsDevice())
		fixture.Equal(t, "whether it sees late Receives", mine.SeesLateReceives, isSoftware(target))

		fixture.Must(t, client.Receive(nil, nil))
		fixture.Must(t, client.Flush())
		ended := work{Initiator: nd.QueueStats{Depth: 64}, Receive: nd.QueueStats{Depth: 64, Results: 1, Finished: 1}}
		for _, step := range []func() error{client.Flush, client.Close} {
			fixture.Must(t, step())
			fixture.Want(t, wantState(client, nd.StateEnded, local, listener.Address).Err, nd.Canceled, "flushed")
			awaitWork(t, client, ended)
		}
		fixture.Must(t, client.Adapter.Close())
		wantState(client, nd.StateEnded, local, listener.Address)
	})
}

// Nobody polls here, and a device keeps its completions until somebody does.
func TestStatsShowFullQueuesAndResultsThatNobodyTakes(t *testing.T) {
	fixture.Each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, small)
		idle := nd.QueueStats{Depth: 2}
		for range 2 {
			fixture.Must(t, server.Receive("in", nil))
		}
		fixture.Want(t, server.Receive(nil, nil), nd.NoMoreEntries)
		awaitWork(t, server, work{Initiator: idle, Receive: nd.QueueStats{Depth: 2, Outstanding: 2, Full: 1}})
		for range 2 {
			fixture.Must(t, client.Send("out", nil, 0))
		}
		for range 3 {
			fixture.Want(t, client.Send(nil, nil, 0), nd.NoMoreEntries)
		}
		awaitWork(t, client, work{Initiator: nd.QueueStats{Depth: 2, Results: 2, Finished: 2, Full: 3}, Receive: idle, WaitsFor: nd.WaitsForPoll})
		awaitWork(t, server, work{Initiator: idle, Receive: nd.QueueStats{Depth: 2, Results: 2, Finished: 2, Full: 1}, WaitsFor: nd.WaitsForPoll})

		client.Expect(fixture.Sent("out"), fixture.Sent("out"))
		server.Expect(fixture.Received("in", 0))
		sender := awaitWork(t, client, work{Initiator: nd.QueueStats{Depth: 2, Finished: 2, Full: 3}, Receive: idle})
		receiver := awaitWork(t, server, work{Initiator: idle, Receive: nd.QueueStats{Depth: 2, Results: 1, Finished: 2, Full: 1}})
		fixture.Equal(t, "the times", [2]time.Duration{sender.Stalled, receiver.ReceiveIdle}, [2]time.Duration{})
		fixture.Equal(t, "late Receives", receiver.LateReceives, 0)
	})
}

const pause = 20 * time.Millisecond

func wantBetween(t *testing.T, what string, got, least, most time.Duration) {
	t.Helper()
	if got < least || got > most {
		t.Errorf("%s is %v, want %v to %v", what, got, least, most)
	}
}

func TestTheFirstStatsKnowHowLongRequestsHaveWaited(t *testing.T) {
	fixture.Each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, small)
		memory, remote := client.Zeros(8), server.Zeros(8)
		time.Sleep(pause)
		start := time.Now()
		fixture.Must(t, client.Write("held", memory.All(), remote.At(0), remote.Token(), nd.OpDefer))
		fixture.Must(t, server.Receive(nil, nil))
		time.Sleep(pause)
		one := nd.QueueStats{Depth: 2, Outstanding: 1}
		writer, receiver := client.Stats(), server.Stats()
		wantBetween(t, "Stalled", writer.Stalled, pause, time.Since(start))
		wantBetween(t, "ReceiveIdle", receiver.ReceiveIdle, pause, time.Since(start))
		fixture.Equal(t, "the other times", [2]time.Duration{writer.ReceiveIdle, receiver.Stalled}, [2]time.Duration{})
		awaitWork(t, client, work{one, nd.QueueStats{Depth: 2}, nd.RequestTypeWrite, nd.WaitsForRelease})

		client.Expect(fixture.Done(nd.RequestTypeWrite, "held"))
		fixture.Equal(t, "Stalled at the end", client.Stats().Stalled, 0)
	})
}

// Neither shm nor a device says that such a request has succeeded, until a later one needs it.
func TestASilentRequestThatHasArrivedIsNoStall(t *testing.T) {
	fixture.Each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{})
		fixture.Must(t, server.Receive("in", nil))
		fixture.Must(t, client.Send(nil, nil, nd.OpSilentSuccess))
		server.Expect(fixture.Received("in", 0))
		fixture.Eventually(t, func() error {
			if stats := client.Stats(); stats.Stalled != 0 || stats.WaitsFor != 0 || stats.Initiator.Results != 0 {
				return fmt.Errorf("the stats are %+v", stats)
			}
			return nil
		})
	})
}

func TestStatsShowRequestsThatWaitForTheConnection(t *testing.T) {
	fixture.Each(t, func(t *testing.T, target fixture.Target) {
		if !target.Has(fixture.AcceptAwaitsComplete) {
			return
		}
		client, server := fixture.Ends(t, target, small)
		connect := fixture.Request(client, server, server.Listen(0), fixture.Reads)
		accept := server.StartAccept(fixture.Reads)
		fixture.Must(t, fixture.Outcome(t, connect))
		fixture.Must(t, client.Receive(nil, nil))
		fixture.Must(t, server.Send("early", nil, 0))
		stats := awaitWork(t, server, work{nd.QueueStats{Depth: 2, Outstanding: 1}, nd.QueueStats{Depth: 2}, nd.RequestTypeSend, nd.WaitsForConnection})
		fixture.Equal(t, "the state", stats.State, nd.StateConnecting)
		fixture.Must(t, client.Connector.CompleteConnect(fixture.Context(t)))
		fixture.Must(t, fixture.Outcome(t, accept))
		server.Expect(fixture.Sent("early"))
		fixture.Equal(t, "what it waits for at the end", server.Stats().WaitsFor, 0)
	})
}

// A Send waits for a shared Receive without bound, and holds up all that follows it.
func TestStatsShowWhatWaitsBehindALateReceive(t *testing.T) {
	fixture.Each(t, func(t *testing.T, target fixture.Target) {
		if !target.Has(fixture.SendWaits) {
			return
		}
		for _, c := range []struct {
			reads int
			flags nd.OpFlags // of the last Read
			waits nd.Waits
		}{{4, 0, 0}, {5, 0, nd.WaitsForReadLimit}, {2, nd.OpReadFence, nd.WaitsForFence}} {
			node := fixture.Open(t, target)
			shared := node.NewSRQ(srq.Config{Depth: 1})
			client, server := node.NewEnd(qp.Config{}), node.NewEndOn(shared, qp.Config{})
			fixture.Join(client, server)
			memory, start := node.Zeros(16), time.Now()
			fixture.Must(t, client.Send(nil, nil, 0))
			for i := range c.reads {
				fixture.Must(t, client.Read(nil, memory.SGEs(0, 8), memory.At(8), memory.Token(), c.flags*nd.OpFlags((i+1)/c.reads)))
			}
			sender := work{nd.QueueStats{Depth: 64, Outstanding: c.reads + 1}, nd.QueueStats{Depth: 64}, nd.RequestTypeSend, nd.WaitsForPeer | c.waits}
			if !target.Has(fixture.AwaitsVerdict) {
				sender.Initiator, sender.Oldest = nd.QueueStats{Depth: 64, Outstanding: c.reads, Results: 1, Finished: 1}, nd.RequestTypeRead
			}
			awaitWork(t, client, sender)
			receiver := work{Initiator: nd.QueueStats{Depth: 64}, Receive: nd.QueueStats{Shared: true, Depth: 1}}
			var late uint64
			if isSoftware(target) {
				receiver.WaitsFor, late = nd.WaitsForReceive, 1
			}
			awaitWork(t, server, receiver)
			time.Sleep(pause)
			wantBetween(t, "the sender's Stalled", client.Stats().Stalled, pause, time.Since(start))
			if isSoftware(target) {
				wantBetween(t, "the receiver's Stalled", server.Stats().Stalled, pause, time.Since(start))
			}

			fixture.Must(t, shared.Receive(nil, nil))
			fixture.Want(t, shared.Receive(nil, nil), nd.NoMoreEntries)
			fixture.Take(t, client.InitiatorCQ, c.reads+1)
			receiver.Receive, receiver.WaitsFor = nd.QueueStats{Shared: true, Depth: 1, Results: 1, Finished: 1, Full: 1}, nd.WaitsForPoll
			stats := awaitWork(t, server, receiver)
			fixture.Equal(t, "late Receives", stats.LateReceives, late)
			fixture.Equal(t, "Stalled at the end", stats.Stalled+client.Stats().Stalled, 0)
		}
	})
}

func TestEachLateMessageCountsOnce(t *testing.T) {
	fixture.Each(t, func(t *testing.T, target fixture.Target) {
		if !isSoftware(target) {
			return
		}
		client, server := fixture.Ends(t, target, qp.Config{})
		patient := cm.Params{ReceiveWait: time.Minute}
		fixture.JoinWith(client, server, patient, patient)
		const messages, size = 3, 100 << 10 // of several fragments
		out, in := client.Zeros(size), server.Zeros(size)
		for range messages {
			fixture.Must(t, client.Send(nil, out.All(), 0))
		}
		for i := range uint64(messages) {
			stats := awaitWork(t, server, work{Initiator: nd.QueueStats{Depth: 64}, Receive: nd.QueueStats{Depth: 64, Finished: i}, WaitsFor: nd.WaitsForReceive})
			fixture.Equal(t, "late Receives", stats.LateReceives, i+1)
			fixture.Must(t, server.Receive("in", in.All()))
			server.Expect(fixture.Received("in", size))
		}
		fixture.Must(t, server.Close())
		fixture.Equal(t, "late Receives after Close", server.Stats().LateReceives, messages)
	})
}

func TestConnectionsListsTheOpenQueuePairsOfOneAdapter(t *testing.T) {
	fixture.Each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, small)
		closed, spare := client.NewEnd(small), client.NewEnd(small)
		fixture.Must(t, closed.Close())
		wantList := func(node *fixture.Node, ends ...*fixture.End) {
			t.Helper()
			list, err := node.Adapter.Connections()
			fixture.Must(t, err)
			fixture.Equal(t, "the count", len(list), len(ends))
			for i, end := range ends {
				fixture.Equal(t, "an entry", fmt.Sprintf("%+v", list[i]), fmt.Sprintf("%+v", end.Stats()))
			}
		}
		wantList(client.Node, client, spare)
		wantList(server.Node, server)
		fixture.Must(t, client.Adapter.Close())
		_, err := client.Adapter.Connections()
		fixture.Want(t, err, nd.InvalidHandle, "Connections")
	})
}
