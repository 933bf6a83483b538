package ndnet

import (
	"cmp"
	"slices"
	"time"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/nd"
)

// The names of the providers, and that which [ProviderOf] gives plain TCP.
const (
	providerIBV   = "ibv"
	providerIWARP = "iwarp"
	providerNDSPI = "ndspi"
	providerSHM   = "shm"
	providerTCP   = "tcp"
)

// drivesDevices reports whether a provider's adapters are cards, which come and go.
func drivesDevices(provider string) bool { return provider == providerIBV || provider == providerNDSPI }

// settings are the fields that Dialer and ListenConfig have in common.
type settings struct {
	provider     string // empty if the local address decides
	options      []adapter.Option
	linger       time.Duration
	maxPoolBytes int
}

// checked returns the settings with the provider that the field, the options or
// the environment name, in its canonical spelling.
func (s settings) checked() (settings, error) {
	if s.maxPoolBytes < 0 {
		return s, newError(nd.InvalidParameter, "MaxPoolBytes is %d, below the minimum of 0", s.maxPoolBytes)
	}
	candidates, err := adapter.Candidates(s.adapterOptions()...)
	s.provider = ""
	if len(candidates) == 1 {
		s.provider = candidates[0].Name()
	}
	return s, err
}

func (s settings) adapterOptions() []adapter.Option {
	return append(slices.Clip(s.options), adapter.WithProvider(s.provider))
}

func (s settings) allows(provider string) bool { return s.provider == "" || s.provider == provider }

// deviceProvider returns the provider of the devices that a listener follows.
func (s settings) deviceProvider() string { return cmp.Or(s.provider, providerIBV) }

// on returns the settings for one provider, which they allow.
func (s settings) on(provider string) settings {
	s.provider = provider
	return s
}
