package listen

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/netdirect-go/netdirect/adapter"
)

// The names of the providers.
const (
	IBV   = "ibv"
	IWARP = "iwarp"
	NDSPI = "ndspi"
	SHM   = "shm"
)

// DrivesDevices reports whether a provider's adapters are cards, which come and go.
func DrivesDevices(provider string) bool { return provider == IBV || provider == NDSPI }

// An Opener opens adapters with one set of options, through a cache.
type Opener struct {
	cache    *Cache
	provider string // empty if the local address decides
	options  []adapter.Option
}

// Opener returns an opener for a provider, which may be empty, and options. It fails
// if one of those, or an environment variable, is wrong. Openers share an adapter only
// if they were given the very same slice.
func (c *Cache) Opener(provider string, options []adapter.Option) (Opener, error) {
	o := Opener{c, provider, options}
	candidates, err := adapter.Candidates(o.adapterOptions()...)
	if len(candidates) == 1 {
		return o.On(candidates[0].Name()), err
	}
	return o.On(""), err
}

// Provider returns the provider that the program or the environment has named, in its
// canonical spelling. It is empty if the local address decides.
func (o Opener) Provider() string { return o.provider }

// On returns an opener that insists on a provider.
func (o Opener) On(provider string) Opener {
	o.provider = provider
	return o
}

func (o Opener) adapterOptions() []adapter.Option {
	return append(slices.Clip(o.options), adapter.WithProvider(o.provider))
}

func (o Opener) allows(provider string) bool { return o.provider == "" || o.provider == provider }

// AllowsPlainTCP reports whether a is of iwarp, although the program has asked for nothing of that provider's.
func (o Opener) AllowsPlainTCP(a *Adapter) bool {
	return o.provider == "" && a.Provider() == IWARP && !a.Options().IsTuned
}

// deviceProvider returns the provider of the devices that a listener follows.
func (o Opener) deviceProvider() string { return cmp.Or(o.provider, IBV) }

// Open returns the adapter of a local address. The caller must release it.
func (o Opener) Open(local netip.Addr) (*Adapter, error) {
	c := o.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	key := adapterKey{provider: o.provider, local: local, optionCount: len(o.options)}
	if !local.IsLoopback() {
		key.namespace = ThreadsNamespace()
	}
	if len(o.options) > 0 {
		key.firstOption = &o.options[0]
	}
	if a := c.open[key]; a != nil && a.isCurrent() {
		a.users++
		return a, nil
	}
	delete(c.open, key)
	opened, err := adapter.Open(local, o.adapterOptions()...)
	if err != nil {
		return nil, err
	}
	return c.add(key, opened)
}
