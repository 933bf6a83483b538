package conformance

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"testing"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/cq"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/srq"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// foreignAddress is reserved for documentation. Nothing is ever sent to it.
var foreignAddress = netip.MustParseAddr("203.0.113.200")

func TestAdapterReportsWorkableLimits(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		node := fixture.Open(t, target)
		info := node.Info
		fixture.Equal(t, "Provider", node.Adapter.Provider(), target.Provider)
		fixture.Equal(t, "InfoVersion", info.InfoVersion, nd.Version2)
		for name, limit := range map[string]struct{ value, least int }{
			"MaxRegistrationSize": {info.MaxRegistrationSize, 64 * mib},
			"MaxTransferLength":   {info.MaxTransferLength, 64 * mib},
			"MaxReadSge":          {info.MaxReadSge, 1},
			"MaxInitiatorSge":     {info.MaxInitiatorSge, info.MaxReadSge},
			"MaxInlineDataSize":   {info.MaxInlineDataSize, info.InlineRequestThreshold - 1},
			"MaxCallerData":       {info.MaxCallerData, 56},
			"MaxCalleeData":       {info.MaxCalleeData, 148},
		} {
			if limit.value < limit.least {
				t.Errorf("%s is %d, want at least %d", name, limit.value, limit.least)
			}
		}
		fixture.Equal(t, "AdapterCQResize", info.AdapterFlags&nd.AdapterCQResize != 0, target.Has(fixture.ResizesCQ))
		fixture.Equal(t, "AdapterLoopbackConnections", info.AdapterFlags&nd.AdapterLoopbackConnections != 0, true)
	})
}

func TestHelpersKnowTheAdaptersAddress(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		must(t, adapter.CheckAddress(target.Address))
		local, err := adapter.ResolveAddress(target.Address)
		must(t, err)
		fixture.Equal(t, "ResolveAddress", local.String(), target.Address.String())

		own, err := fixture.Open(t, target).Adapter.QueryAddressList()
		must(t, err)
		all, err := adapter.QueryAddressList(0)
		must(t, err)
		hardware, err := adapter.QueryAddressList(nd.QueryExcludeEmulatorAddresses)
		must(t, err)
		fixture.Equal(t, "in the adapter's list", slices.Contains(own, target.Address), true)
		fixture.Equal(t, "in the host's list", slices.Contains(all, target.Address), true)
		fixture.Equal(t, "in the list without emulators", slices.Contains(hardware, target.Address), target.IsDevice())
	})
}

func TestProviderOpensAnAdapterByItsID(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		providers := adapter.Providers()
		provider := providers[slices.IndexFunc(providers, func(p *adapter.Provider) bool { return p.Name() == target.Provider })]
		addresses, err := provider.QueryAddressList()
		must(t, err)
		fixture.Equal(t, "in the provider's list", slices.Contains(addresses, target.Address), true)

		id, err := provider.ResolveAddress(target.Address)
		must(t, err)
		opened, err := provider.OpenAdapter(id)
		must(t, err)
		defer opened.Close()
		info, err := opened.Query()
		must(t, err)
		fixture.Equal(t, "the adapter", info, fixture.Open(t, target).Info)

		_, err = provider.ResolveAddress(foreignAddress)
		want(t, err, nd.InvalidAddress, foreignAddress.String())
		_, err = provider.OpenAdapter(^id)
		want(t, err, nd.InvalidParameter, fmt.Sprintf("%#x", ^id))
	})
}

// Microsoft: NdLargeQPDepth.
func TestCreateNamesTheFieldBeyondItsLimit(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		node := fixture.Open(t, target)
		a, info, queue, shared := node.Adapter, node.Info, node.NewCQ(0), node.NewSRQ(srq.Config{})
		pair := func(c qp.Config) error {
			c.ReceiveCQ, c.InitiatorCQ = queue, queue
			return errorOf(a.CreateQueuePair(c))
		}
		pairWithSrq := func(c qp.Config) error {
			c.ReceiveCQ, c.InitiatorCQ = queue, queue
			return errorOf(a.CreateQueuePairWithSrq(shared, c))
		}
		for _, field := range []struct {
			name   string
			limit  int
			status nd.Status
			create func(int) error
		}{
			{"Depth", info.MaxCompletionQueueDepth, nd.InvalidParameter3,
				func(n int) error { return errorOf(a.CreateCompletionQueue(cq.Config{Depth: n})) }},
			{"Depth", info.MaxSharedReceiveQueueDepth, nd.InvalidParameter3,
				func(n int) error { return errorOf(a.CreateSharedReceiveQueue(srq.Config{Depth: n})) }},
			{"MaxRequestSge", info.MaxReceiveSge, nd.InvalidParameter4,
				func(n int) error { return errorOf(a.CreateSharedReceiveQueue(srq.Config{MaxRequestSge: n})) }},
			{"NotifyThreshold", 8, nd.InvalidParameter5,
				func(n int) error {
					return errorOf(a.CreateSharedReceiveQueue(srq.Config{Depth: 8, NotifyThreshold: n}))
				}},
			{"ReceiveQueueDepth", info.MaxReceiveQueueDepth, nd.InvalidParameter5,
				func(n int) error { return pair(qp.Config{ReceiveQueueDepth: n}) }},
			{"InitiatorQueueDepth", info.MaxInitiatorQueueDepth, nd.InvalidParameter6,
				func(n int) error { return pair(qp.Config{InitiatorQueueDepth: n}) }},
			{"MaxReceiveRequestSge", info.MaxReceiveSge, nd.InvalidParameter7,
				func(n int) error { return pair(qp.Config{MaxReceiveRequestSge: n}) }},
			{"MaxInitiatorRequestSge", info.MaxInitiatorSge, nd.InvalidParameter8,
				func(n int) error { return pair(qp.Config{MaxInitiatorRequestSge: n}) }},
			{"InlineDataSize", info.MaxInlineDataSize, nd.InvalidParameter9,
				func(n int) error { return pair(qp.Config{InlineDataSize: n}) }},
			{"InitiatorQueueDepth", info.MaxInitiatorQueueDepth, nd.InvalidParameter6,
				func(n int) error { return pairWithSrq(qp.Config{InitiatorQueueDepth: n}) }},
			{"MaxInitiatorRequestSge", info.MaxInitiatorSge, nd.InvalidParameter7,
				func(n int) error { return pairWithSrq(qp.Config{MaxInitiatorRequestSge: n}) }},
			{"InlineDataSize", info.MaxInlineDataSize, nd.InvalidParameter8,
				func(n int) error { return pairWithSrq(qp.Config{InlineDataSize: n}) }},
		} {
			want(t, field.create(field.limit+1), field.status, field.name, strconv.Itoa(field.limit+1), strconv.Itoa(field.limit))
			want(t, field.create(-1), field.status, field.name, "-1")
			if err := field.create(field.limit); err != nil {
				t.Errorf("%s at its limit of %d: %v", field.name, field.limit, err)
			}
		}
	})
}

func errorOf[V any](_ V, err error) error { return err }

// Microsoft: NdQpMax.
func TestLargestQueuePairFitsATinyCompletionQueue(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		node := fixture.Open(t, target)
		info, queue := node.Info, node.NewCQ(2)
		largest := node.NewEnd(qp.Config{
			ReceiveCQ: queue, InitiatorCQ: queue,
			ReceiveQueueDepth: info.MaxReceiveQueueDepth, InitiatorQueueDepth: info.MaxInitiatorQueueDepth,
			MaxReceiveRequestSge: info.MaxReceiveSge, MaxInitiatorRequestSge: info.MaxInitiatorSge,
			InlineDataSize: info.MaxInlineDataSize,
		})
		peer := node.NewEnd(qp.Config{})
		fixture.Join(largest, peer)
		fixture.Ping(largest, peer)
	})
}

func TestObjectsOfAnotherAdapterAreRefused(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		own, other := fixture.Pair(t, target, qp.Config{})
		const phrase = "another adapter"
		for _, stranger := range []*cq.CompletionQueue{nil, other.ReceiveCQ} {
			_, err := own.Adapter.CreateQueuePair(qp.Config{ReceiveCQ: stranger, InitiatorCQ: own.InitiatorCQ})
			want(t, err, nd.InvalidParameter2, "ReceiveCQ", phrase)
			_, err = own.Adapter.CreateQueuePair(qp.Config{ReceiveCQ: own.ReceiveCQ, InitiatorCQ: stranger})
			want(t, err, nd.InvalidParameter3, "InitiatorCQ", phrase)
		}
		for _, stranger := range []*srq.SharedReceiveQueue{nil, other.NewSRQ(srq.Config{})} {
			want(t, errorOf(own.Adapter.CreateQueuePairWithSrq(stranger, own.Config())), nd.InvalidParameter4, phrase)
		}
		mine, theirs := own.Zeros(8), other.Zeros(8)
		want(t, own.Bind(nil, theirs.Region, own.NewWindow(), theirs.Bytes, 0), nd.InvalidParameter2, phrase)
		want(t, own.Bind(nil, mine.Region, other.NewWindow(), mine.Bytes, 0), nd.InvalidParameter3, phrase)
		want(t, own.Bind(nil, nil, nil, nil, 0), nd.InvalidParameter2)
		want(t, own.Invalidate(nil, other.NewWindow(), 0), nd.InvalidParameter2, phrase)

		listener, ctx := own.Listen(0), fixture.Context(t)
		want(t, listener.GetConnectionRequest(ctx, other.NewConnector()), nd.InvalidParameter1, phrase)
		want(t, listener.GetConnectionRequest(ctx, nil), nd.InvalidParameter1)
		want(t, own.NewConnector().Connect(ctx, other.QueuePair, listener.Address, fixture.Reads), nd.InvalidParameter1, phrase)
		fixture.Ping(own, other)
	})
}
