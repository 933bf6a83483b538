package provider

import (
	"net/netip"
	"slices"
	"sync"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/internal/ndabi"
	"github.com/netdirect-go/netdirect/nd"
)

// GetClassObject gives the program a new IND2Provider in out.
func GetClassObject(iid *ndabi.GUID, out *uintptr) nd.Status {
	return enter(func() error {
		return create(&providerClass, iid, out, func() (object, error) {
			// ND_PROVIDER does not count: it may name ndspi, which has loaded this DLL.
			all := adapter.Providers()
			iwarp := slices.IndexFunc(all, func(p *adapter.Provider) bool { return p.Name() == "iwarp" })
			return &provider{inner: all[iwarp]}, nil
		})
	})
}

// A provider is IND2Provider.
type provider struct {
	unknown
	inner    *adapter.Provider
	resolved sync.Map // an adapter's ID → the netip.Addr that last led to it
}

func (p *provider) Close() error { return nil }

func (p *provider) QueryAddressList(list uintptr, size *uint32) error {
	return putAddressList(list, size, p.inner.QueryAddressList)
}

func (p *provider) ResolveAddress(sockaddr uintptr, length uint32, adapterID *uint64) error {
	local, err := sockaddrAt(sockaddr, length)
	if err != nil {
		return err
	}
	id, err := p.inner.ResolveAddress(local.Addr())
	if err == nil {
		*adapterID = id
		p.resolved.Store(id, local.Addr())
	}
	return err
}

func (p *provider) OpenAdapter(iid *ndabi.GUID, adapterID uint64, out *uintptr) error {
	return create(&adapterClass, iid, out, func() (object, error) {
		inner, err := p.open(adapterID)
		if err != nil {
			return nil, err
		}
		info, err := inner.Query()
		if err != nil {
			inner.Close()
			return nil, err
		}
		return &openAdapter{inner: inner, info: info}, nil
	})
}

// open uses the address that ResolveAddress has seen for the ID, if there is one. That avoids
// the SDK's search, which opens one address after another.
func (p *provider) open(adapterID uint64) (*adapter.Adapter, error) {
	if local, known := p.resolved.Load(adapterID); known {
		if a, err := adapter.Open(local.(netip.Addr), adapter.WithProvider(p.inner.Name())); err == nil {
			if info, err := a.Query(); err == nil && info.AdapterId == adapterID {
				return a, nil
			}
			a.Close()
		}
	}
	return p.inner.OpenAdapter(adapterID)
}
