package ndnet

import (
	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/internal/listen"
	"github.com/netdirect-go/netdirect/nd"
)

// adapters are those of all dialers and listeners.
var adapters = listen.Cache{CloseRemoved: true}

// settings are the fields that Dialer and ListenConfig have in common.
type settings struct {
	opener       listen.Opener
	maxPoolBytes int
}

func newSettings(provider string, options []adapter.Option, maxPoolBytes int) (settings, error) {
	if maxPoolBytes < 0 {
		return settings{}, newError(nd.InvalidParameter, "MaxPoolBytes is %d, below the minimum of 0", maxPoolBytes)
	}
	opener, err := adapters.Opener(provider, options)
	return settings{opener, maxPoolBytes}, err
}
