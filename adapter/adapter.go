// Package adapter finds and opens adapters. An [Adapter] creates every other
// object of the SDK.
//
// An adapter is named by a local IP address, and served by one of four providers:
//
//	ibv    an InfiniBand, RoCE or iWARP device, through libibverbs
//	iwarp  standard iWARP over TCP, in pure Go
//	shm    shared memory between the processes of one Linux host
//	ndspi  a NetworkDirect adapter on Windows, through its vendor's ND2 provider
//
// An address of an RDMA device gets ibv. If that device cannot be opened, [Open] fails, and
// does not fall back to software. A loopback address gets shm on Linux, and any other local
// address gets iwarp. ndspi is used only if [WithProvider] or ND_PROVIDER names it.
//
// Both ends of a connection must use the same transport. [List] returns the host's adapters,
// with the reasons why any of them cannot be used.
package adapter

import (
	"net/netip"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/logqueue"
	"github.com/netdirect-go/netdirect/internal/base/netif"
	"github.com/netdirect-go/netdirect/internal/core/device"
	"github.com/netdirect-go/netdirect/nd"
)

// An Adapter is an open RDMA device or software provider: ND2's IND2Adapter. Objects of
// different adapters cannot be used together, even if the adapters are on one device. Its
// methods are safe for concurrent use.
type Adapter struct {
	handle
	inner *device.Adapter
}

type handle = device.Handle

func (a *Adapter) isMissing() bool { return a == nil || a.inner == nil }

// Open opens the adapter that serves local, as NdOpenAdapter does. An address
// that is not this host's is [nd.InvalidAddress]; [ResolveAddress] finds the
// local address that leads to a peer.
func Open(local netip.Addr, options ...Option) (*Adapter, error) {
	inner, err := open(netif.Canonical(local), options)
	if err != nil {
		return nil, fault.In("Open", err)
	}
	return &Adapter{inner.Handle(), inner}, nil
}

func open(local netip.Addr, options []Option) (*device.Adapter, error) {
	settings, err := newSettings(options)
	if err != nil {
		return nil, err
	}
	settings.device.Logger = logqueue.Wrap(settings.device.Logger)
	defer logqueue.Of(settings.device.Log()).Drain()
	inner, err := settings.open(local)
	if err != nil {
		settings.device.Log().Warn("adapter did not open", "address", local, "error", err)
		return nil, err
	}
	logOpened(inner)
	return inner, nil
}

func (s *settings) open(local netip.Addr) (*device.Adapter, error) {
	provider, err := s.choose(local)
	if err != nil {
		return nil, err
	}
	inner, err := device.Open(provider, local, s.forDevice(local))
	if err != nil {
		return nil, fault.About(local.String()+" on provider "+provider.Name(), err)
	}
	return inner, nil
}

// Provider returns "ibv", "iwarp", "shm" or "ndspi".
func (a *Adapter) Provider() string {
	if a.isMissing() {
		return ""
	}
	return a.inner.Provider
}

// Query returns the adapter's identity and limits.
func (a *Adapter) Query() (nd.AdapterInfo, error) {
	return query(a, "Query", func() (nd.AdapterInfo, error) { return a.inner.Info, nil })
}

// QueryAddressList returns the adapter's local addresses.
func (a *Adapter) QueryAddressList() ([]netip.Addr, error) {
	return query(a, "QueryAddressList", func() ([]netip.Addr, error) { return a.inner.Device.Addresses() })
}

// Close closes every object that the adapter created, and then the adapter. Like every Close
// in the SDK, it wakes all waiting calls and returns in bounded time. It is safe to call in
// any order, twice, during other calls, and on nil.
func (a *Adapter) Close() error {
	if a.isMissing() {
		return nil
	}
	return a.inner.Close()
}
