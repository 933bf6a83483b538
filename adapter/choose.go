package adapter

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/providers"
)

var (
	verbs, vendors = providers.IBV, providers.NDSPI
	hardware       = []wv.Provider{verbs, vendors}
	overTCP        = providers.IWARP
	// Unless a provider is named, the first of these to claim an address gets it.
	automatic     = []wv.Provider{verbs, providers.SHM, overTCP}
	everyProvider = append(slices.Clip(automatic), vendors)
)

// candidates returns the providers that the settings allow, best first.
func (s *settings) candidates() ([]wv.Provider, error) {
	if s.provider == "" {
		return automatic, nil
	}
	var names []string
	for i, provider := range everyProvider {
		if provider.Name() == s.provider {
			return everyProvider[i : i+1], nil
		}
		names = append(names, provider.Name())
	}
	return nil, fault.New(nd.InvalidParameter, "there is no provider %q, only %s", s.provider, strings.Join(names, ", "))
}

func defaultCandidates() ([]wv.Provider, error) {
	settings, err := newSettings(nil)
	if err != nil {
		return nil, err
	}
	return settings.candidates()
}

// choose returns the provider for local, or says why each declined.
func (s *settings) choose(local netip.Addr) (wv.Provider, error) {
	candidates, err := s.candidates()
	if err != nil {
		return nil, err
	}
	if !local.IsValid() {
		return nil, fault.New(nd.InvalidAddress, "the address is the zero netip.Addr")
	}
	var reasons []string
	for _, provider := range candidates {
		if err = provider.Claim(local); err == nil {
			return provider, nil
		}
		if nd.StatusOf(err) == nd.InsufficientResources {
			return nil, err // it could not look, so the address may well be its own
		}
		s.device.Log().Debug("provider declined", "provider", provider.Name(), "address", local, "reason", fault.Explanation(err))
		reasons = append(reasons, provider.Name()+": "+fault.Explanation(err))
	}
	status := nd.InvalidAddress
	if len(candidates) == 1 {
		status = nd.StatusOf(err)
	}
	return nil, fault.New(status, "no provider serves %v (%s)%s", local, strings.Join(reasons, "; "), alternatives(candidates))
}

// alternatives names some addresses that the providers would serve.
func alternatives(candidates []wv.Provider) string {
	const most = 8
	addresses, _ := addressesOf(candidates) // only a hint
	if len(addresses) == 0 {
		return ""
	}
	return fmt.Sprintf("; these would work: %v", addresses[:min(len(addresses), most)])
}
