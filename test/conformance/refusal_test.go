package conformance

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/srq"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestFullQueueRefusesPostsUntilAResultIsTaken(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{ReceiveQueueDepth: 3, InitiatorQueueDepth: 3})
		buffer, window := client.Zeros(1), client.NewWindow()
		for i := range 3 {
			must(t, server.Receive(i, nil))
			must(t, client.Send(i, nil, 0))
		}
		want(t, server.Receive(3, nil), nd.NoMoreEntries, "Receive", "receive queue", "depth of 3", "take results")
		server.Expect(received(0, 0), received(1, 0), received(2, 0))
		for op, err := range map[string]error{
			"Send":       client.Send(3, nil, 0),
			"Write":      client.Write(3, nil, 0, 0, 0),
			"Read":       client.Read(3, nil, 0, 0, 0),
			"Bind":       client.Bind(3, buffer.Region, window, buffer.Bytes, 0),
			"Invalidate": client.Invalidate(3, window, 0),
		} {
			want(t, err, nd.NoMoreEntries, op, "initiator queue", "depth of 3", "take results")
		}
		client.Expect(sent(0))
		must(t, server.Receive(3, nil))
		must(t, client.Send(3, nil, 0))
		client.Expect(sent(1), sent(2), sent(3))
		server.Expect(received(3, 0))
	})
}

func TestTooManySGEsAreRefused(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{MaxReceiveRequestSge: 2, MaxInitiatorRequestSge: 2})
		three := client.Zeros(3).SGEs(0, 1, 2, 3)
		const remedy = "merge"
		want(t, client.Receive(nil, three), nd.DataOverrun, "3 SGEs", "MaxReceiveRequestSge of 2", remedy)
		want(t, client.Send(nil, three, 0), nd.DataOverrun, "3 SGEs", "MaxInitiatorRequestSge of 2", remedy)
		want(t, client.Write(nil, three, 0, 0, 0), nd.DataOverrun, "3 SGEs", "MaxInitiatorRequestSge of 2", remedy)
		limit := min(2, client.Info.MaxReadSge)
		want(t, client.Read(nil, three[:limit+1], 0, 0, 0), nd.DataOverrun, fmt.Sprint(limit+1, " SGEs"), fmt.Sprint("Sge of ", limit), remedy)
		want(t, client.NewSRQ(srq.Config{MaxRequestSge: 2}).Receive(nil, three), nd.DataOverrun, "3 SGEs", "MaxRequestSge of 2", remedy)
		fixture.Ping(client, server)
		fixture.Ping(server, client)
	})
}

func TestTooMuchInlineDataIsRefused(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{InlineDataSize: 16})
		data := []nd.SGE{{Buffer: make([]byte, 10)}, {Buffer: make([]byte, 7)}}
		for _, err := range []error{client.Send(nil, data, nd.OpInline), client.Write(nil, data, 0, 0, nd.OpInline)} {
			want(t, err, nd.BufferOverflow, "17 inline bytes", "InlineDataSize of 16", "drop OpInline")
		}
		fixture.Ping(client, server)
	})
}

func TestRequestBeyondTheTransferLimitIsRefused(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{})
		limit := client.Info.MaxTransferLength
		untouched, err := mr.Alloc(limit/4 + 1) // so it costs only addresses
		must(t, err)
		defer func() { must(t, mr.Free(untouched)) }()
		huge := slices.Repeat([]nd.SGE{{Buffer: untouched}}, 4)
		for _, err := range []error{
			client.Send(nil, huge, 0), client.Write(nil, huge, 0, 0, 0),
			client.Receive(nil, huge), client.NewSRQ(srq.Config{}).Receive(nil, huge),
		} {
			want(t, err, nd.BufferOverflow, strconv.Itoa(4*len(untouched)), "MaxTransferLength of "+strconv.Itoa(limit), "split")
		}
		fixture.Ping(client, server)
	})
}

func TestFlagsThatARequestDoesNotTakeAreRefused(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{})
		buffer, window := client.Zeros(1), client.NewWindow()
		want(t, client.Send(nil, nil, nd.OpAllowRead), nd.InvalidParameter4, "OpAllowRead", "OpInline")
		want(t, client.Send(nil, nil, 1<<20), nd.InvalidParameter4, "0x100000")
		want(t, client.Write(nil, nil, 0, 0, nd.OpSendAndSolicitEvent), nd.InvalidParameter6, "OpSendAndSolicitEvent")
		want(t, client.Read(nil, nil, 0, 0, nd.OpInline), nd.InvalidParameter6, "OpInline")
		want(t, client.Bind(nil, buffer.Region, window, buffer.Bytes, nd.OpInline), nd.InvalidParameter6, "OpInline")
		want(t, client.Invalidate(nil, window, nd.OpAllowWrite), nd.InvalidParameter3, "OpAllowWrite")
		fixture.Ping(client, server)
	})
}

func TestOnlyReceiveMayPrecedeTheConnection(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Ends(t, target, qp.Config{})
		buffer, window := client.Zeros(1), client.NewWindow()
		refuseAll := func() {
			for _, err := range []error{
				client.Send(nil, nil, 0), client.Write(nil, nil, 0, 0, 0), client.Read(nil, nil, 0, 0, 0),
				client.Bind(nil, buffer.Region, window, buffer.Bytes, 0), client.Invalidate(nil, window, 0),
			} {
				want(t, err, nd.ConnectionInvalid, "not connected", "only Receive")
			}
		}
		refuseAll()
		connect := fixture.Request(client, server, server.Listen(0), cm.Params{})
		refuseAll()
		fixture.Finish(client, server, connect, cm.Params{})
		fixture.Ping(client, server)
	})
}
