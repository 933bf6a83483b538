package session

import (
	"net/netip"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/samples/internal/cli"
)

// An Adapter is an open adapter, which serves all sessions of a process.
type Adapter struct {
	*adapter.Adapter
	Info  nd.AdapterInfo
	Local netip.Addr // the address that opened it
}

// Open opens the adapter that owns a local address. The provider "" leaves the choice to the SDK.
func Open(local netip.Addr, provider string) (*Adapter, error) {
	a, err := adapter.Open(local, adapter.WithProvider(provider))
	if err != nil {
		return nil, err
	}
	info, err := a.Query()
	if err != nil {
		a.Close()
		return nil, err
	}
	return &Adapter{a, info, local}, nil
}

// CheckSGEs returns an error if the adapter cannot split a message into that many.
func (a *Adapter) CheckSGEs(n int) error {
	if limit := min(a.Info.MaxReceiveSge, a.Info.MaxInitiatorSge); n > limit {
		return cli.Errorf(nd.InvalidParameter7, "-n is %d, above the adapter's limit of %d SGEs; for a count of iterations, use --iters", n, limit)
	}
	return nil
}

// Listen returns a listener on a port of the adapter's address, and the address that it got.
func (a *Adapter) Listen(port uint16) (*cm.Listener, netip.AddrPort, error) {
	listener, err := a.CreateListener()
	if err == nil {
		err = listener.Bind(netip.AddrPortFrom(a.Local, port))
	}
	if err == nil {
		err = listener.Listen(0)
	}
	if err != nil {
		listener.Close()
		return nil, netip.AddrPort{}, err
	}
	address, err := listener.GetLocalAddress()
	return listener, address, err
}
