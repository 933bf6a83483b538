//go:build linux && cgo && !race

package cards

import (
	"fmt"
	"slices"
	"testing"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/srq"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// features are what an adapter should make of its card.
type features struct {
	depth, sges, inline int
	flags               nd.AdapterFlags
	shares              bool // it has shared receive queues
}

const unconfined, resizes = nd.AdapterWindowsUnconfined, nd.AdapterCQResize

var featuresOf = map[card]features{
	mlx5:       {4095, 20, 316, resizes | nd.AdapterInOrderDMA, true},
	mlx4:       {16350, 32, 928, resizes | unconfined, true},
	broadcom:   {65343, 6, 96, unconfined, true},
	intel:      {4062, 13, 101, resizes | unconfined, false},
	intelIWARP: {4062, 13, 101, resizes | unconfined, false},
	mana:       {16192, 15, 0, unconfined, false},
	chelsio:    {8190, 4, 280, unconfined, false},
	erdma:      {8191, 1, 96, unconfined, false},
	hisilicon:  {32767, 32, 32, unconfined, true},
	vmware:     {1023, 16, 0, unconfined, true},
}

func TestEveryCard(t *testing.T) {
	onCards(t, everyCard, func(t *testing.T, c card) {
		t.Run("IsListed", c.isListed)
		t.Run("ReportsItsFeatures", c.reportsItsFeatures)
		t.Run("HasEveryLimitAtOnce", hasEveryLimitAtOnce)
		t.Run("ResizesIfItSaysSo", resizesIfItSaysSo)
		t.Run("SharesReceivesIfItSaysSo", sharesReceivesIfItSaysSo)
		t.Run("LetsThePeerRead", letsThePeerRead)
		t.Run("TakesEachKindOfRequest", takesEachKindOfRequest)
		t.Run("TakesAQueueFullOfReads", takesAQueueFullOfReads)
		t.Run("ArmsForSolicitedEvents", armsForSolicitedEvents)
	})
}

func (c card) isListed(t *testing.T) {
	entries, err := adapter.List()
	must(t, err)
	if e := entries[0]; e.Device != c.driver || !e.Usable() || !slices.Contains(e.Addresses, target.Address) {
		t.Errorf("the first entry is %+v", e)
	}
}

func (c card) reportsItsFeatures(t *testing.T) {
	node := open(t)
	info := node.Info
	got := features{
		info.MaxInitiatorQueueDepth, info.MaxInitiatorSge, info.MaxInlineDataSize,
		info.AdapterFlags & (unconfined | resizes | nd.AdapterInOrderDMA), info.MaxSharedReceiveQueueDepth > 0,
	}
	if got != featuresOf[c] {
		t.Errorf("got %+v, want %+v", got, featuresOf[c])
	}
	if info.VendorId != c.vendor || info.DeviceId != c.part || info.MaxTransferLength < 16<<20 {
		t.Errorf("the adapter is %#x:%#x, and transfers %d bytes", info.VendorId, info.DeviceId, info.MaxTransferLength)
	}
	port, err := node.Adapter.QueryPort()
	must(t, err)
	equal(t, "the MTU", port.MTU, 1024)
}

func widest(node *fixture.Node, depth int) qp.Config {
	return qp.Config{
		InitiatorQueueDepth: depth, InitiatorCQ: node.NewCQ(depth), InlineDataSize: node.Info.MaxInlineDataSize,
		MaxInitiatorRequestSge: node.Info.MaxInitiatorSge, MaxReceiveRequestSge: node.Info.MaxReceiveSge,
	}
}

func hasEveryLimitAtOnce(t *testing.T) {
	node := open(t)
	config := widest(node, node.Info.MaxInitiatorQueueDepth)
	config.ReceiveQueueDepth, config.ReceiveCQ = node.Info.MaxReceiveQueueDepth, node.NewCQ(node.Info.MaxCompletionQueueDepth)
	node.NewEnd(config)
}

func resizesIfItSaysSo(t *testing.T) {
	node := open(t)
	err := node.NewCQ(1).Resize(4096)
	if node.Info.AdapterFlags&resizes == 0 {
		fixture.Want(t, err, nd.NotSupported)
	} else {
		must(t, err)
	}
}

func sharesReceivesIfItSaysSo(t *testing.T) {
	node := open(t)
	depth := node.Info.MaxSharedReceiveQueueDepth
	if depth == 0 {
		_, err := node.Adapter.CreateSharedReceiveQueue(srq.Config{})
		fixture.Want(t, err, nd.NotSupported)
		return
	}
	shared := node.NewSRQ(srq.Config{Depth: depth, MaxRequestSge: node.Info.MaxReceiveSge})
	node.NewEndOn(shared, qp.Config{})
	sges := split(node.Zeros(4096), node.Info.MaxReceiveSge)
	for range depth {
		must(t, shared.Receive(nil, sges))
	}
}

// split returns count SGEs of 8 bytes.
func split(buffer fixture.Buffer, count int) []nd.SGE {
	offsets := make([]int, count+1)
	for i := range offsets {
		offsets[i] = 8 * i
	}
	return buffer.SGEs(offsets...)
}

func letsThePeerRead(t *testing.T) {
	t.Parallel()
	client, server := fixture.Ends(t, target, qp.Config{})
	fixture.JoinWith(client, server, cm.Params{InboundReadLimit: 2, OutboundReadLimit: 3}, cm.Params{InboundReadLimit: 3, OutboundReadLimit: 2})
	inbound, outbound, err := server.Connector.GetReadLimits()
	must(t, err)
	equal(t, "the server's inbound read limit", inbound, 3)
	equal(t, "the server's outbound read limit", outbound, 2)
}

// connect returns a client whose requests can be as wide as the adapter allows.
func connect(t *testing.T, depth int) (client, server *fixture.End) {
	node := open(t)
	client, server = node.NewEnd(widest(node, depth)), node.NewEnd(qp.Config{})
	fixture.Join(client, server)
	return client, server
}

// wereTaken has the server leave. A request that the library refused would have
// ended the connection with a reason of its own.
func wereTaken(t *testing.T, client, server *fixture.End, initiated, receives int) {
	t.Helper()
	leaving := fixture.Start(t, server.Connector.DisconnectAsync)
	fixture.Want(t, client.AwaitEnd(), nd.ConnectionDisconnected)
	for _, result := range append(fixture.Take(t, client.InitiatorCQ, initiated), fixture.Take(t, client.ReceiveCQ, receives)...) {
		fixture.Equal(t, fmt.Sprint("the status of a ", result.RequestType), result.Status, nd.Canceled)
	}
	must(t, fixture.Outcome(t, leaving))
}

func takesEachKindOfRequest(t *testing.T) {
	t.Parallel()
	client, server := connect(t, 64)
	info, near, far, window := client.Info, client.Zeros(4096), server.Zeros(4096), client.NewWindow()
	wide, inline := split(near, info.MaxInitiatorSge), []nd.SGE{{Buffer: make([]byte, info.MaxInlineDataSize)}}
	receives := []error{client.Receive(nil, nil), client.Receive(nil, split(near, info.MaxReceiveSge))}
	initiated := []error{
		client.Send(nil, nil, 0),
		client.Send(nil, wide, nd.OpSendAndSolicitEvent),
		client.Send(nil, inline, nd.OpInline|nd.OpSilentSuccess),
		client.Write(nil, nil, far.At(0), far.Token(), 0),
		client.Write(nil, wide, far.At(0), far.Token(), nd.OpDefer),
		client.Write(nil, inline, far.At(0), far.Token(), nd.OpInline),
		client.Bind(nil, near.Region, window, near.Bytes[8:], nd.OpAllowRead|nd.OpAllowWrite),
		client.Invalidate(nil, window, 0),
		client.Read(nil, nil, far.At(0), far.Token(), 0),
		client.Read(nil, split(near, info.MaxReadSge), far.At(0), far.Token(), 0),
		client.Send(nil, near.All(), nd.OpReadFence),
	}
	if info.AdapterFlags&nd.AdapterWriteWithImmediate != 0 {
		initiated = append(initiated, client.WriteWithImmediate(nil, wide, far.At(0), far.Token(), 7, 0))
	}
	if info.AdapterFlags&nd.AdapterAtomics != 0 {
		initiated = append(initiated, client.FetchAndAdd(nil, split(near, 1), far.At(0), far.Token(), 1, 0),
			client.CompareAndSwap(nil, split(near, 1), far.At(0), far.Token(), 1, 2, 0))
	}
	for _, err := range append(receives, initiated...) {
		must(t, err)
	}
	wereTaken(t, client, server, len(initiated), len(receives))
}

func takesAQueueFullOfReads(t *testing.T) {
	t.Parallel()
	const depth = 512
	client, server := connect(t, depth)
	sges, far := split(client.Zeros(4096), client.Info.MaxReadSge), server.Zeros(4096)
	for range depth {
		must(t, client.Read(nil, sges, far.At(0), far.Token(), 0))
	}
	wereTaken(t, client, server, depth, 0)
}

func armsForSolicitedEvents(t *testing.T) {
	t.Parallel()
	client, server := connect(t, 1)
	must(t, client.Receive(nil, nil))
	notify := fixture.Start(t, func(ov *nd.Overlapped) error { return client.ReceiveCQ.NotifyAsync(nd.NotifySolicited, ov) })
	wereTaken(t, client, server, 0, 1)
	must(t, fixture.Outcome(t, notify))
	must(t, client.ReceiveCQ.Err())
}
