package adapter

import (
	"slices"

	"github.com/netdirect-go/netdirect/internal/base/fault"
)

// Candidates returns those of [Providers] that [Open] would try with these options:
// all but ndspi, unless [WithProvider] or ND_PROVIDER names one. It opens nothing, and
// fails as Open would for a wrong option or variable.
func Candidates(options ...Option) ([]*Provider, error) {
	const op = "Candidates"
	settings, err := newSettings(options)
	if err != nil {
		return nil, fault.In(op, err)
	}
	allowed, err := settings.candidates()
	if err != nil {
		return nil, fault.In(op, err)
	}
	return slices.DeleteFunc(Providers(), func(p *Provider) bool { return !slices.Contains(allowed, p.provider) }), nil
}
