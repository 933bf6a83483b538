package queue

import (
	"sync/atomic"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// A Supplier returns the buffer and the context for a Receive, or no buffer if the Send must wait
// for [Stream.Resume]. The buffer needs no registration. It runs under the pair's lock.
type Supplier func(isPeerGone bool) (buffer []byte, context any)

// A Stream is a pair whose Sends carry a byte stream. The success of a Send means, on every
// provider, that its bytes no longer depend on this process.
type Stream struct {
	pair     *Pair
	device   wv.StreamDevice // nil on a card
	supplier Supplier
	isPaused atomic.Bool
}

// Init takes over a new pair. The supplier may be nil. Only a wv.StreamDevice can have one.
// With a supplier, the end of the connection shows as a failed Receive without a context.
func (s *Stream) Init(p *Pair, supplier Supplier) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s.pair, s.supplier = p, supplier
	s.device, _ = p.adapter.Device.(wv.StreamDevice)
	switch {
	case supplier != nil:
		p.reportsEnd = true
		s.device.UseAsStream(p.device, s.supply)
	case s.device != nil:
		s.device.UseAsStream(p.device, nil)
	}
}

// supply asks twice, so that a Resume which comes before isPaused is set is not lost.
func (s *Stream) supply(isPeerGone bool) bool {
	if s.trySupply(isPeerGone) {
		return true
	}
	s.isPaused.Store(true)
	return s.trySupply(isPeerGone)
}

func (s *Stream) trySupply(isPeerGone bool) bool {
	w := &s.pair.receives
	if w.next-w.oldest() >= w.depth-1 { // The last slot is for the end.
		return false
	}
	buffer, context := s.supplier(isPeerGone)
	if buffer != nil {
		w.postUnregistered(buffer, context)
	}
	return buffer != nil
}

func (w *workQueue) postUnregistered(buffer []byte, context any) {
	r := w.At(w.next)
	r.Flags, r.RequestContext, r.Length = nd.OpInline, context, r.SetSGEs([]nd.SGE{{Buffer: buffer}})
	w.next++
	w.Posted = w.next
}

// Resume offers the supplier the Send that waits, if there is one. Call it when the supplier has
// room again, and once the results of all supplied Receives have been taken.
func (s *Stream) Resume() {
	if s.isPaused.Load() && s.isPaused.Swap(false) {
		s.device.ResumeStream(s.pair.device)
	}
}

// Send is [Pair.Send] for a caller that keeps the queue from filling. On a wv.StreamDevice
// the buffers need no registration.
//
// If skipsResult is true, a Send that succeeds within this call has no result, and isDone says so.
func (s *Stream) Send(sges []nd.SGE, flags nd.OpFlags, skipsResult bool) (isDone bool, err error) {
	p := s.pair
	if s.device == nil {
		return false, p.Send(nil, sges, flags)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	w := &p.sends
	if w.isFull() || !p.flows || !p.progress.isSampled {
		if err := p.admit(wv.OpSend, len(sges), 0, flags); err != nil {
			return false, err
		}
	}
	r := w.At(w.next)
	r.Op, r.RequestType, r.Flags = wv.OpSend, nd.RequestTypeSend, flags|nd.OpInline
	if flags&nd.OpInline != 0 {
		p.copyInline(r, sges)
	} else {
		r.Length = r.SetSGEs(sges)
	}
	if skipsResult {
		r.Flags |= nd.OpSilentSuccess
	}
	w.next++
	if flags&nd.OpDefer == 0 { // The caller ends its chain, so no poll needs to.
		p.hold(flags)
	}
	if skipsResult && w.Done != w.next { // Once it is done, a poll may be reading its slot.
		r.Flags &^= nd.OpSilentSuccess
	}
	return skipsResult && isSilent(r), nil
}
