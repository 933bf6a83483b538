package conformance

import (
	"context"
	"encoding/binary"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// These are the habits of MS-MPI, the largest user of ND2.

func TestConnectorsMayBindToTheirListenersPort(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		near, far := fixture.Open(t, target), fixture.Open(t, target)
		own := near.Reserve() // reads the port between Bind and Listen
		must(t, own.Listen(0))
		for range 3 {
			client, server := near.NewEnd(qp.Config{}), far.NewEnd(qp.Config{})
			must(t, client.Connector.Bind(own.Address))
			fixture.Join(client, server)
			fixture.Ping(client, server)
		}
		client, server := far.NewEnd(qp.Config{}), near.NewEnd(qp.Config{})
		fixture.Finish(client, server, fixture.Request(client, server, own, cm.Params{}), cm.Params{})
	})
}

func TestCreditsPaceAStreamOfSends(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		const slots, slotSize, sends = 128, 8096, 16
		client, server := fixture.Ends(t, target, qp.Config{ReceiveQueueDepth: slots, InitiatorQueueDepth: sends + 16})
		inbox, source := server.Zeros(slots*slotSize), client.Filled(1, 3*slots+slotSize)
		repost := func(slot int) { must(t, server.Receive(slot, inbox.SGEs(slot*slotSize, (slot+1)*slotSize))) }
		for slot := range slots {
			repost(slot)
		}
		fixture.JoinWith(client, server, cm.Params{}, cm.Params{PrivateData: []byte{slots}})
		granted, err := client.Connector.GetPrivateData()
		must(t, err)
		credits := int(granted[0])

		for first := 0; first < 3*slots; first += credits {
			for i := range credits + sends {
				if i >= sends {
					client.Expect(sent(i - sends))
				}
				if i < credits {
					must(t, client.Send(i, source.SGEs(first+i, first+i+slotSize), 0))
				}
			}
			for slot := range credits {
				server.Expect(received(slot, slotSize))
				fixture.SameBytes(t, "a message", inbox.Bytes[slot*slotSize:][:slotSize], source.Bytes[first+slot:][:slotSize])
				repost(slot)
			}
			fixture.Ping(server, client) // returns the credits
		}
	})
}

func TestFencedAcknowledgementFreesTheSourceOfReads(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		const reads, size = 16, 64 * kib
		owner, reader := fixture.Pair(t, target, qp.Config{})
		cached, sink := owner.Register(make([]byte, reads*size), nd.MRAllowRemoteRead), reader.Zeros(reads*size)
		for round := range 3 {
			copy(cached.Bytes, fixture.Pattern(round, reads*size))
			must(t, owner.Receive("ack", nil))
			fixture.Ping(owner, reader)
			for i := range reads {
				must(t, reader.Read(i, sink.SGEs(i*size, (i+1)*size), cached.At(i*size), cached.Token(), 0))
			}
			must(t, reader.Send("ack", nil, nd.OpReadFence))
			owner.Expect(received("ack", 0))
			clear(cached.Bytes)
			for i := range reads {
				reader.Expect(done(opRead, i))
			}
			reader.Expect(sent("ack"))
			fixture.SameBytes(t, "the buffer", sink.Bytes, fixture.Pattern(round, reads*size))
		}
	})
}

func TestFailedResultsLeadBackToTheirQueuePair(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		const pairs, receives = 3, 5
		near, far := fixture.Open(t, target), fixture.Open(t, target)
		queue, ctx := near.NewCQ(0), fixture.Context(t)
		outstanding := map[any]map[nd.RequestType]int{}
		ends := map[any]*fixture.End{}
		for i := range pairs {
			end, peer := near.NewEnd(qp.Config{ReceiveCQ: queue, InitiatorCQ: queue, Context: i}), far.NewEnd(qp.Config{})
			fixture.Join(end, peer)
			for range receives {
				must(t, end.Receive(nil, nil))
			}
			must(t, peer.Close())
			must(t, end.Read(nil, near.Zeros(1).All(), 0, 0, 0))
			must(t, end.Send(nil, nil, nd.OpReadFence))
			ends[i], outstanding[i] = end, map[nd.RequestType]int{opReceive: receives, opRead: 1, opSend: 1}
		}
		for len(outstanding) > 0 {
			result, err := takeByNotify(ctx, queue)
			left := outstanding[result.QueuePairContext]
			if result.Status == nd.Success || left[result.RequestType] == 0 {
				t.Fatalf("got %+v (%v), want a failure of one of %v", result, err, outstanding)
			}
			if left[result.RequestType]--; left[opReceive]+left[opRead]+left[opSend] == 0 {
				must(t, ends[result.QueuePairContext].Close())
				delete(outstanding, result.QueuePairContext)
			}
		}
		ends[0].ExpectNothing()
	})
}

func TestConnectorRetriesAfterATimeout(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Ends(t, target, qp.Config{})
		must(t, client.Receive("early", nil))
		deaf := server.Listen(0)
		for _, patience := range []time.Duration{time.Millisecond, 50 * time.Millisecond} {
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			want(t, client.Connector.Connect(ctx, client.QueuePair, deaf.Address, cm.Params{}), nd.IOTimeout)
			cancel()
		}
		fixture.Join(client, server)
		must(t, server.Send(nil, nil, 0))
		client.Expect(received("early", 0))
	})
}

// A rank has dialled its partner, and holds the partner's request.
type rank struct {
	outgoing, incoming *fixture.End
	listener           fixture.Listener
	connect            *nd.Overlapped
}

// Microsoft: ndmpic.
func TestHeadOnConnectsLeaveOneConnection(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		ctx, ranks := fixture.Context(t), make([]rank, 4)
		hello := func(from int) []byte {
			return append(binary.LittleEndian.AppendUint16(nil, uint16(from)), fixture.Pattern(from, 38)...)
		}
		for i := range ranks {
			node := fixture.Open(t, target)
			config := qp.Config{ReceiveCQ: node.NewCQ(0), InitiatorCQ: node.NewCQ(0), InlineDataSize: 4}
			ranks[i] = rank{outgoing: node.NewEnd(config), incoming: node.NewEnd(config), listener: node.Listen(0)}
		}
		for i := range ranks {
			r := &ranks[i]
			must(t, r.outgoing.Connector.Bind(r.listener.Address))
			must(t, r.outgoing.Receive("outgoing", nil))
			r.connect = r.outgoing.StartConnect(ranks[i^1].listener, cm.Params{PrivateData: hello(i)})
		}
		for i, r := range ranks {
			must(t, r.listener.GetConnectionRequest(ctx, r.incoming.Connector))
			expectPrivateData(t, r.incoming, hello(i^1))
		}

		// The first loser waits to be refused; the second cancels before that.
		must(t, ranks[1].incoming.Connector.Reject(nil))
		want(t, outcome(t, ranks[0].connect), nd.ConnectionRefused)
		must(t, ranks[2].outgoing.Connector.CancelOverlappedRequests())
		want(t, ranks[2].connect.Err(), nd.Canceled)
		fixture.WantOneOf(t, ranks[3].incoming.Connector.Reject(nil), nd.Success, nd.ConnectionAborted)

		for _, low := range []int{0, 2} {
			loser, winner := ranks[low], ranks[low+1]
			must(t, loser.outgoing.Flush())
			loser.outgoing.Expect(canceled(opReceive, "outgoing"))
			must(t, loser.incoming.Receive("close", loser.incoming.Zeros(4).All()))
			fixture.Finish(winner.outgoing, loser.incoming, winner.connect, cm.Params{PrivateData: hello(low)})
			expectPrivateData(t, winner.outgoing, hello(low))

			must(t, winner.outgoing.Send("close", []nd.SGE{{Buffer: []byte("done")}}, nd.OpInline))
			winner.outgoing.Expect(sent("close"))
			loser.incoming.Expect(received("close", 4))
			must(t, loser.incoming.Send("ack", nil, 0))
			loser.incoming.Expect(sent("ack"))
			winner.outgoing.Expect(received("outgoing", 0))
			first, second := start(t, winner.outgoing.Connector.DisconnectAsync), start(t, loser.incoming.Connector.DisconnectAsync)
			must(t, outcome(t, first))
			must(t, outcome(t, second))
		}
		for _, r := range ranks {
			event := notify(t, r.outgoing.ReceiveCQ, nd.NotifyAny)
			request := start(t, func(ov *nd.Overlapped) error {
				return r.listener.GetConnectionRequestAsync(r.incoming.NewConnector(), ov)
			})
			must(t, r.outgoing.ReceiveCQ.CancelOverlappedRequests())
			must(t, r.listener.CancelOverlappedRequests())
			want(t, event.Err(), nd.Canceled)
			want(t, request.Err(), nd.Canceled)
		}
	})
}
