package endpoint

import (
	"sync/atomic"

	"github.com/netdirect-go/netdirect/adapter"
)

// A sharedAdapter counts the listener and the endpoints that use an adapter.
type sharedAdapter struct {
	*adapter.Adapter
	users   atomic.Int64
	isOwned bool // this package opened it, so the last user closes it
}

// share returns a with one user.
func share(a *adapter.Adapter, isOwned bool) *sharedAdapter {
	s := &sharedAdapter{Adapter: a, isOwned: isOwned}
	s.retain()
	return s
}

// retain adds a user. The caller is one already.
func (s *sharedAdapter) retain() { s.users.Add(1) }

func (s *sharedAdapter) release() error {
	if s.users.Add(-1) == 0 && s.isOwned {
		return s.Close()
	}
	return nil
}
