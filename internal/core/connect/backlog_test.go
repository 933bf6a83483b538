package connect

import (
	"errors"
	"net/netip"
	"strconv"
	"testing"

	"github.com/netdirect-go/netdirect/internal/core/device"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// The fakes are a provider whose listeners hear only what a test delivers.
type (
	fakeProvider struct{ wv.Provider }
	fakeDevice   struct{ wv.Device }
	fakeListener struct{}
	fakeRequest  struct {
		wv.Acceptor
		peerPort uint16
	}
)

var loopback = netip.MustParseAddr("127.0.0.1")

func (fakeProvider) Name() string { return "fake" }
func (fakeProvider) Open(netip.Addr, wv.Options, wv.DeviceOwner) (wv.Device, error) {
	return fakeDevice{}, nil
}

func (fakeDevice) Info() nd.AdapterInfo                               { return nd.AdapterInfo{} }
func (fakeDevice) CreateListener(netip.AddrPort) (wv.Listener, error) { return fakeListener{}, nil }
func (fakeDevice) Close() error                                       { return nil }

func (fakeListener) Listen(func(wv.Acceptor)) error { return nil }
func (fakeListener) Pause(bool)                     {}
func (fakeListener) Close() error                   { return nil }

func (fakeRequest) Offer() wv.Terms { return wv.Terms{} }
func (fakeRequest) Close() error    { return nil }
func (r fakeRequest) Addresses() (local, peer netip.AddrPort) {
	return local, netip.AddrPortFrom(loopback, r.peerPort)
}

func must(t testing.TB, err error) {
	if err != nil && !errors.Is(err, nd.Pending) {
		t.Helper()
		t.Fatal(err)
	}
}

// awaitRequests returns a listener with a pending GetConnectionRequest for each
// call, and the calls' connectors.
func awaitRequests(t testing.TB, calls []nd.Overlapped) (*Listener, []*Connector) {
	adapter, err := device.Open(fakeProvider{}, loopback, wv.Options{})
	must(t, err)
	l, err := NewListener(adapter)
	must(t, err)
	must(t, l.Bind(netip.AddrPortFrom(loopback, 0)))
	must(t, l.Listen(0))
	connectors := make([]*Connector, len(calls))
	for i := range calls {
		connectors[i], err = NewConnector(adapter)
		must(t, err)
		must(t, l.GetRequest(connectors[i], &calls[i]))
	}
	return l, connectors
}

func TestRequestsGoToTheOldestConnectorsThatStillWait(t *testing.T) {
	calls := make([]nd.Overlapped, 5)
	l, connectors := awaitRequests(t, calls)
	defer l.adapter.Close()
	must(t, connectors[0].Close())
	l.Withdraw(&calls[2], nd.IOTimeout)
	l.deliver(fakeRequest{peerPort: 1})
	l.deliver(fakeRequest{peerPort: 3})
	l.Cancel()

	statuses := []nd.Status{nd.Canceled, nd.Success, nd.IOTimeout, nd.Success, nd.Canceled}
	for i, want := range statuses {
		if got := nd.StatusOf(calls[i].Err()); got != want {
			t.Errorf("call %d has %v, want %v", i, got, want)
		}
		if _, peer, _ := connectors[i].Addresses(); want == nd.Success && int(peer.Port()) != i {
			t.Errorf("connector %d has the request from %v", i, peer)
		}
	}
	// The connectors of the canceled calls can wait again.
	must(t, l.GetRequest(connectors[2], &calls[2]))
	must(t, l.GetRequest(connectors[4], &calls[4]))
}

// A quarter of the calls ends in each way. The time for a call should be about
// the same at both sizes.
func BenchmarkPendingGetConnectionRequests(b *testing.B) {
	for _, count := range []int{1000, 10000} {
		b.Run(strconv.Itoa(count), func(b *testing.B) {
			calls := make([]nd.Overlapped, count)
			for b.Loop() {
				l, connectors := awaitRequests(b, calls)
				for i := range count / 4 {
					l.deliver(fakeRequest{})
					l.Withdraw(&calls[count-1-2*i], nd.IOTimeout)
					must(b, connectors[count-2-2*i].Close())
				}
				must(b, l.adapter.Close())
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*count), "ns/call")
		})
	}
}
