package adapter

import (
	"net/netip"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// A Provider is IND2Provider, for programs that pick adapters by their ID. Most
// need only [Open].
type Provider struct {
	provider wv.Provider
}

func (p *Provider) isMissing() bool { return p == nil || p.provider == nil }

// Providers returns every provider, in the order in which [Open] tries them. The last is
// ndspi, which Open tries only when it is named.
func Providers() []*Provider {
	all := make([]*Provider, len(everyProvider))
	for i, provider := range everyProvider {
		all[i] = &Provider{provider}
	}
	return all
}

// Name returns "ibv", "iwarp", "shm" or "ndspi".
func (p *Provider) Name() string {
	if p.isMissing() {
		return ""
	}
	return p.provider.Name()
}

// QueryAddressList returns the local addresses that the provider serves.
func (p *Provider) QueryAddressList() ([]netip.Addr, error) {
	if p.isMissing() {
		return nil, fault.Missing("QueryAddressList", "provider")
	}
	addresses, err := p.provider.Addresses()
	return addresses, fault.In("QueryAddressList", err)
}

// ResolveAddress returns the AdapterId of the adapter that has the local
// address. Several addresses may share one.
func (p *Provider) ResolveAddress(local netip.Addr) (adapterID uint64, err error) {
	if p.isMissing() {
		return 0, fault.Missing("ResolveAddress", "provider")
	}
	a, err := Open(local, WithProvider(p.Name()))
	if err != nil {
		return 0, fault.In("ResolveAddress", err)
	}
	return a.inner.Info.AdapterId, a.Close()
}

// OpenAdapter opens the adapter with an ID from ResolveAddress.
func (p *Provider) OpenAdapter(adapterID uint64, options ...Option) (*Adapter, error) {
	const op = "OpenAdapter"
	if p.isMissing() {
		return nil, fault.Missing(op, "provider")
	}
	addresses, err := p.provider.Addresses()
	if err != nil {
		return nil, fault.In(op, err)
	}
	options = append(options[:len(options):len(options)], WithProvider(p.Name()))
	failure := fault.New(nd.InvalidParameter, "provider %s has no adapter with the ID %#x", p.Name(), adapterID)
	for _, address := range addresses {
		a, err := Open(address, options...)
		if err != nil {
			failure = fault.As(nd.InvalidParameter, "no adapter that opens has the ID", err)
			continue
		}
		if a.inner.Info.AdapterId == adapterID {
			return a, nil
		}
		if err := a.Close(); err != nil {
			return nil, fault.In(op, err)
		}
	}
	return nil, fault.In(op, failure)
}
