package memory

import (
	"errors"
	"sync/atomic"

	"github.com/netdirect-go/netdirect/internal/core/device"
	"github.com/netdirect-go/netdirect/wv"
)

// A Binding ties a window to a queue pair and a region. The adapter's Bindings lock guards it.
type Binding struct {
	window       *Window
	device       wv.Window
	pair, region *Bindings // nil unless bound
	revoked      bool
}

// Bindings is the set of bindings on one queue pair or region.
type Bindings struct {
	set   map[*Binding]struct{}
	count atomic.Int32 // the size of set, for readers without the lock
}

// RevokeAll ends every binding in the set, which belongs to h.
func (s *Bindings) RevokeAll(h *device.Adapter) error {
	h.Bindings.Lock()
	defer h.Bindings.Unlock()
	var errs []error
	for b := range s.set {
		errs = append(errs, b.revoke())
	}
	return errors.Join(errs...)
}

// Device returns the provider's window.
func (b *Binding) Device() wv.Window { return b.device }

// Finish takes the outcome of the binding's Bind or Invalidate.
func (b *Binding) Finish(op wv.Opcode, succeeded bool) {
	w := b.window
	w.adapter.Bindings.Lock()
	defer w.adapter.Bindings.Unlock()
	switch {
	case b.revoked, succeeded && op == wv.OpBind:
	case succeeded && !w.closed:
		b.unlink()
		w.spare = append(w.spare, b)
	default:
		_ = b.revoke() // the request's result is all that can be reported
	}
}

func (b *Binding) link(pair, region *Bindings) {
	b.pair, b.region = pair, region
	for _, s := range [...]*Bindings{pair, region} {
		if s.set == nil {
			s.set = map[*Binding]struct{}{}
		}
		s.set[b] = struct{}{}
		s.count.Add(1)
	}
}

func (b *Binding) unlink() {
	if b.pair != nil {
		for _, s := range [...]*Bindings{b.pair, b.region} {
			delete(s.set, b)
			s.count.Add(-1)
		}
		b.pair, b.region = nil, nil
	}
}

// revoke ends the binding in any state, by closing the provider's window.
func (b *Binding) revoke() error {
	b.unlink()
	b.revoked = true
	if b.window.current == b {
		b.window.current = nil
	}
	return b.device.Close()
}
