package adapter_test

import (
	"errors"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/cq"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/srq"
)

// What adapters do once they are open is tested in test/conformance.

var loopback = netip.MustParseAddr("127.0.0.1")

func open(t *testing.T, local netip.Addr, options ...adapter.Option) *adapter.Adapter {
	t.Helper()
	a, err := adapter.Open(local, options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { a.Close() })
	return a
}

func errorOf[V any](_ V, err error) error { return err }

func want(t *testing.T, err error, status nd.Status, phrases ...string) {
	t.Helper()
	if !errors.Is(err, status) {
		t.Fatalf("got %v, want %v", err, status)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Errorf("%q does not say %q", err, phrase)
		}
	}
}

func TestLoopbackGetsSharedMemoryWhereItExists(t *testing.T) {
	t.Setenv("ND_PROVIDER", "")
	best := "iwarp"
	if a, err := adapter.Open(loopback, adapter.WithProvider("shm")); err == nil {
		best = a.Provider()
		a.Close()
	}
	for _, local := range []netip.Addr{loopback, netip.AddrFrom16(loopback.As16())} {
		if got := open(t, local).Provider(); got != best {
			t.Errorf("%v got %s, want %s", local, got, best)
		}
	}
}

func TestOptionOverridesTheEnvironment(t *testing.T) {
	t.Setenv("ND_PROVIDER", "tcp")
	want(t, errorOf(adapter.Open(loopback, adapter.WithProvider(""), nil)), nd.InvalidParameter, `"tcp"`, "ibv", "iwarp")
	if got := open(t, loopback, adapter.WithProvider("iwarp")).Provider(); got != "iwarp" {
		t.Errorf("got the provider %s", got)
	}
	if got, err := adapter.ResolveAddress(loopback); got != loopback { // which comes before such an Open
		t.Errorf("ResolveAddress returned %v, %v", got, err)
	}
}

func TestMalformedSettingIsNamed(t *testing.T) {
	for name, remedy := range map[string]string{
		"ND_STRICT": "1 or 0", "ND_CRC": "1 or 0", "ND_KEEPALIVE": "100ms",
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(name, "maybe")
			want(t, errorOf(adapter.Open(loopback)), nd.InvalidParameter, name, `"maybe"`, remedy)
		})
	}
	want(t, errorOf(adapter.Open(loopback, adapter.WithKeepAlive(-time.Second))), nd.InvalidParameter, "-1s")
}

func TestAddressOfAnotherHostIsRefusedWithAlternatives(t *testing.T) {
	t.Setenv("ND_PROVIDER", "")
	foreign := netip.MustParseAddr("203.0.113.200")
	for _, err := range []error{errorOf(adapter.Open(foreign)), adapter.CheckAddress(foreign)} {
		want(t, err, nd.InvalidAddress, foreign.String(), "these would work")
	}
	want(t, errorOf(adapter.Open(netip.Addr{})), nd.InvalidAddress, "zero")
	for _, remote := range []netip.Addr{{}, netip.IPv4Unspecified(), netip.IPv6LinkLocalAllNodes()} {
		want(t, errorOf(adapter.ResolveAddress(remote)), nd.InvalidAddress, "not the address of a host")
	}
}

func TestEveryListedAddressIsServed(t *testing.T) {
	addresses, err := adapter.QueryAddressList(nd.QueryExcludeNDv1Addresses)
	if err != nil || len(addresses) == 0 {
		t.Fatalf("got %v and %v, want at least loopback", addresses, err)
	}
	for _, address := range addresses {
		if err := adapter.CheckAddress(address); err != nil {
			t.Error(err)
		}
	}
	if none, err := adapter.QueryAddressList(nd.QueryExcludeNDv2Addresses); len(none) > 0 || err != nil {
		t.Errorf("without version 2 there are %v and %v", none, err)
	}
	want(t, errorOf(adapter.QueryAddressList(0x80)), nd.InvalidParameter, "0x80")
}

func TestZeroConfigsReadBackTheirDefaults(t *testing.T) {
	a := open(t, loopback)
	queue, cqErr := a.CreateCompletionQueue(cq.Config{})
	shared, srqErr := a.CreateSharedReceiveQueue(srq.Config{})
	pair, qpErr := a.CreateQueuePair(qp.Config{ReceiveCQ: queue, InitiatorCQ: queue, Context: "mine"})
	if err := errors.Join(cqErr, srqErr, qpErr); err != nil {
		t.Fatal(err)
	}
	defaults := []any{
		cq.Config{Depth: 1024},
		srq.Config{Depth: 256, MaxRequestSge: 4},
		qp.Config{
			ReceiveCQ: queue, InitiatorCQ: queue, Context: "mine",
			ReceiveQueueDepth: 64, InitiatorQueueDepth: 64, MaxReceiveRequestSge: 4, MaxInitiatorRequestSge: 4,
		},
	}
	sameQueue := cmp.Comparer(func(a, b *cq.CompletionQueue) bool { return a == b })
	if diff := cmp.Diff(defaults, []any{queue.Config(), shared.Config(), pair.Config()}, sameQueue); diff != "" {
		t.Errorf("configurations (-want +got):\n%s", diff)
	}
}
