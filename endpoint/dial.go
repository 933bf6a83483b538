package endpoint

import (
	"context"
	"errors"
	"net/netip"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/nd"
)

// Dial connects to the listener at "host:port", where an empty host means this one.
// It opens the adapter that leads there with the options, and the endpoint's Close
// closes that.
//
// It waits for the server's Accept for as long as ctx allows. Once it has returned,
// ctx has no effect. A rejection that has private data is a [*RefusedError].
func Dial(ctx context.Context, address string, config Config, options ...adapter.Option) (*Endpoint, error) {
	remote, err := resolvePeer(ctx, address)
	if err != nil {
		return nil, err
	}
	local, err := adapter.ResolveAddress(remote.Addr())
	if err != nil {
		return nil, err
	}
	a, err := adapter.Open(local, options...)
	if err != nil {
		return nil, err
	}
	return dial(ctx, share(a, true), remote, &config)
}

// DialFrom is [Dial] on an adapter that stays the caller's to close.
func DialFrom(ctx context.Context, a *adapter.Adapter, address string, config Config) (*Endpoint, error) {
	remote, err := resolvePeer(ctx, address)
	if err != nil {
		return nil, err
	}
	return dial(ctx, share(a, false), remote, &config)
}

func dial(ctx context.Context, shared *sharedAdapter, remote netip.AddrPort, config *Config) (*Endpoint, error) {
	e, err := newEndpoint(shared)
	if err != nil {
		return nil, err
	}
	if err := e.connect(ctx, remote, config); err != nil {
		_ = e.Close() // The failure to connect is the one to report.
		return nil, err
	}
	return e, nil
}

func (e *Endpoint) connect(ctx context.Context, remote netip.AddrPort, config *Config) error {
	if err := e.createQueues(config.QueuePair); err != nil {
		return err
	}
	params, err := config.prepare(e)
	if err != nil {
		return err
	}
	err = e.connector.Connect(ctx, e.pair, remote, params)
	e.peerData, _ = e.connector.GetPrivateData() // There is none unless a listener has answered.
	if errors.Is(err, nd.ConnectionRefused) && len(e.peerData) > 0 {
		return &RefusedError{PrivateData: e.peerData, Err: err}
	} else if err != nil {
		return err
	}
	return e.connector.CompleteConnect(ctx)
}
