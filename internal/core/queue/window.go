package queue

import (
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/core/memory"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// windowRequests are a pair's Binds and Invalidates, whose windows must hear of their outcomes.
type windowRequests struct {
	bindings    []*memory.Binding // by slot; made for the first such request
	outstanding int
	scanned     uint64 // no request before this number is among them

	// A malformed request goes to the provider as a wv.OpNop, so that it fails in its
	// turn, and nothing after it starts. These describe the first one.
	malformed   error
	malformedAt uint64
}

// Bind posts the binding of window to buffer, a part of region.
func (p *Pair) Bind(context any, region *memory.Region, window *memory.Window, buffer []byte, flags nd.OpFlags) error {
	isLate := window.HasLateKeys()
	if isLate {
		flags &^= nd.OpDefer
	}
	var binding *memory.Binding
	err := p.postWindow(wv.OpBind, context, flags, func() (_ *memory.Binding, err error) {
		if isLate {
			err = p.stopHolding()
		}
		if err == nil {
			binding, err = window.Bind(&p.bindings, region, buffer, flags&(nd.OpAllowRead|nd.OpAllowWrite))
		}
		return binding, err
	})
	if isLate && binding != nil {
		window.TakeLateKey(binding)
	}
	return err
}

// Invalidate posts the end of window's binding.
func (p *Pair) Invalidate(context any, window *memory.Window, flags nd.OpFlags) error {
	return p.postWindow(wv.OpInvalidate, context, flags, func() (*memory.Binding, error) {
		return window.Invalidate(&p.bindings)
	})
}

func (p *Pair) postWindow(op wv.Opcode, context any, flags nd.OpFlags, prepare func() (*memory.Binding, error)) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.admit(op, 0, 0, flags); err != nil {
		return err
	}
	binding, err := prepare()
	if err != nil && nd.StatusOf(err) != nd.InvalidDeviceRequest {
		return p.refuse(op, err)
	}
	w, windows, number := &p.sends, &p.windows, p.sends.next
	r := w.At(number)
	r.Op, r.Flags, r.Length, r.SGList, r.RequestContext = op, flags, 0, r.SGList[:0], context
	r.RequestType = op.ResultType()
	switch {
	case err == nil:
		windows.add(w, binding)
		r.Window = binding.Device()
	case windows.malformed == nil && p.state < stopping:
		windows.add(w, nil)
		windows.malformed, windows.malformedAt = named(op, err), number
		r.Op, r.Flags = wv.OpNop, 0
		p.updateRules()
	}
	w.next++
	p.hold(r.Flags)
	if r.Status == nd.NoMoreEntries && p.state == connected {
		return p.retractBind(r, binding)
	}
	return nil
}

// retractBind undoes the latest post, a Bind that has no key because the provider cannot start it yet.
func (p *Pair) retractBind(r *wv.Request, binding *memory.Binding) error {
	w := &p.sends
	w.next--
	w.Posted, r.Status, r.RequestContext, r.Window = w.next, nd.Success, nil, nil
	p.windows.bindings[w.Index(w.next)] = nil
	p.windows.outstanding--
	binding.Finish(wv.OpBind, false)
	return p.refuse(wv.OpBind, fault.New(nd.NoMoreEntries,
		"too many silent requests of the completion queue are under way; post again once some have finished, or leave OpSilentSuccess off Bind and Invalidate"))
}

// add counts the request in w's next slot.
func (s *windowRequests) add(w *workQueue, binding *memory.Binding) {
	if s.bindings == nil {
		s.bindings = make([]*memory.Binding, w.Size())
	}
	if s.outstanding == 0 {
		s.scanned = w.next
	}
	s.outstanding++
	s.bindings[w.Index(w.next)] = binding
}

// finish tells the windows of the requests that are done. It reports whether the
// malformed request has just had its turn, so that the connection must end.
func (s *windowRequests) finish(w *workQueue) (mustEnd bool) {
	for ; s.scanned < w.Done; s.scanned++ {
		r, binding := w.At(s.scanned), &s.bindings[w.Index(s.scanned)]
		switch {
		case *binding != nil:
			(*binding).Finish(r.Op, r.Status == nd.Success)
			*binding, r.Window = nil, nil
			s.outstanding--
		case r.Op == wv.OpNop:
			if r.Status == nd.Success {
				r.Fail(nd.InvalidDeviceRequest)
				w.hasCause, mustEnd = true, true
			}
			s.outstanding--
		}
	}
	return mustEnd
}
