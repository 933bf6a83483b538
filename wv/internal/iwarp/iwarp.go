// Package iwarp is the provider that needs no hardware, no library and no
// privilege. It speaks standard iWARP over TCP: MPA (RFC 5044 and 6581), DDP
// (RFC 5041) and RDMAP (RFC 5040 and 7306). So its peer may be an iWARP card, or
// Linux's Soft-iWARP. The wire is neither encrypted nor authenticated.
//
// Programs use it through package adapter.
package iwarp

import (
	"context"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/netdirect-go/netdirect/internal/base/netif"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/soft"
)

const (
	// lingerTime bounds the wait for a peer to close its half of a connection.
	// Closing ours sooner could reset it, and lose data on its way there.
	lingerTime = 5 * time.Second
	// closeTime bounds that wait once the adapter is being closed.
	closeTime = time.Second
)

// New returns the provider.
func New() wv.Provider { return provider{} }

type provider struct{}

func (provider) Name() string { return "iwarp" }

func (provider) Addresses() ([]netip.Addr, error) { return netif.Addresses() }

func (provider) Claim(address netip.Addr) error {
	_, err := netif.InterfaceOf(address)
	return err
}

func (provider) Open(address netip.Addr, options wv.Options, _ wv.DeviceOwner) (wv.Device, error) {
	poller, err := openPoller()
	if err != nil {
		return nil, err
	}
	// Each polled link costs every poll a system call; beyond two, epoll is cheaper.
	engine, err := soft.NewDevice(address, options,
		soft.Traits{ID: 1, MaxPolled: 2, CheckEvents: poller.Check, EventInterval: 64})
	if err != nil {
		poller.Close()
		return nil, err
	}
	d := &device{Device: engine, poller: poller}
	d.open, d.abandon = context.WithCancel(context.Background())
	return d, nil
}

type device struct {
	*soft.Device
	poller *poller

	lingering sync.WaitGroup
	open      context.Context // ends the lingering
	abandon   context.CancelFunc
}

func (d *device) Close() error {
	timeout := time.AfterFunc(closeTime, d.abandon)
	d.lingering.Wait()
	timeout.Stop()
	d.abandon()
	d.Quiesce()
	d.poller.Close()
	return nil
}

// silenceLimit returns how long the network may be silent, or 0.
func (d *device) silenceLimit() time.Duration {
	if d.Options.KeepAlive == 0 {
		return 0
	}
	return max(d.Options.KeepAlive, 2*time.Second) // TCP counts whole seconds, and needs two
}

// keepAlive returns TCP's settings for noticing silence on an idle connection.
// An outage may begin just before the first probe, so the probes alone span the limit.
func (d *device) keepAlive() net.KeepAliveConfig {
	limit := int(d.silenceLimit() / time.Second)
	if limit == 0 {
		return net.KeepAliveConfig{}
	}
	const longest = 1<<15 - 1 // that Linux takes
	idle, interval := min(max(limit/6, 1), longest), min(max(limit/10, 1), longest)
	return net.KeepAliveConfig{
		Enable:   true,
		Idle:     time.Duration(idle) * time.Second,
		Interval: time.Duration(interval) * time.Second,
		Count:    min((limit+interval-1)/interval, 100),
	}
}
