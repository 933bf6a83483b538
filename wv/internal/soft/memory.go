package soft

import (
	"sync"

	"github.com/netdirect-go/netdirect/internal/base/addrspace"
	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/sharedmem"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// A region has one key, for local and remote use.
type region struct {
	grant  grant
	key    wv.Key
	device *Device
}

// Register implements wv.Device.
func (d *Device) Register(buffer []byte, flags nd.MRFlags) (wv.Region, error) {
	if err := d.checkMapped(buffer, flags); err != nil {
		return nil, err
	}
	r := &region{device: d}
	g := &r.grant
	g.local = localRead
	if flags&nd.MRAllowLocalWrite != 0 {
		g.local |= localWrite
	}
	r.key = d.prepare(g, buffer, flags&nd.MRAllowRemoteRead != 0, flags&nd.MRAllowRemoteWrite == nd.MRAllowRemoteWrite)
	if flags&nd.MRAllowRemoteAtomic != 0 {
		g.remote |= RemoteAtomic
	}
	if d.traits.Lends && g.remote != 0 {
		sharedmem.LogIfNotLendable(d.Options.Log(), buffer)
	}
	g.key.Store(uint32(r.key))
	return r, nil
}

// checkMapped refuses memory whose pages a card's driver could not pin.
func (d *Device) checkMapped(buffer []byte, flags nd.MRFlags) error {
	need, adjective := addrspace.Read, "readable"
	if flags&nd.MRAllowLocalWrite != 0 {
		need, adjective = addrspace.Write, "writable"
	}
	if err := d.mappings.Check(buffer, need); err != nil {
		return fault.Wrap(err, nd.AccessViolation, "the %d bytes at %#x must be mapped and %s", len(buffer), cpu.Address(buffer), adjective)
	}
	return nil
}

// prepare fills g, and reserves a key for it.
func (d *Device) prepare(g *grant, buffer []byte, readable, writable bool) wv.Key {
	g.buffer, g.remote = buffer, 0
	if readable {
		g.remote |= RemoteRead
	}
	if writable {
		g.remote |= RemoteWrite
	}
	if d.traits.Lends {
		g.block = sharedmem.Whole(buffer)
	}
	return d.keys.reserve(g)
}

func (r *region) LocalKey() wv.Key  { return r.key }
func (r *region) RemoteKey() wv.Key { return r.key }

func (r *region) Close() error {
	r.device.keys.revoke(&r.grant)
	r.device.keys.awaitPasses()
	r.grant.block.RecallLapsed()
	return nil
}

type window struct {
	device *Device

	mu    sync.Mutex // guards key, and changes of grant
	grant grant
	key   wv.Key // 0 unless prepared or bound
}

// CreateWindow implements wv.Device.
func (d *Device) CreateWindow() (wv.Window, error) { return &window{device: d}, nil }

func (w *window) Prepare(_ wv.Region, buffer []byte, flags nd.OpFlags) (wv.Key, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.key = w.device.prepare(&w.grant, buffer, flags&nd.OpAllowRead != 0, flags&nd.OpAllowWrite != 0)
	return w.key, nil
}

// bind opens the window to the peer of a's pair, unless it was closed since the post.
func (w *window) bind(a *access) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.key != 0 {
		w.grant.pair.Store(a)
		w.grant.key.Store(uint32(w.key))
	}
}

func (w *window) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.key != 0 {
		w.device.keys.revoke(&w.grant)
		w.key = 0
	}
	return nil
}

func (w *window) AwaitAccesses() {
	w.device.keys.awaitPasses()
	w.grant.block.RecallLapsed()
}

// windowWork carries out a pair's requests that move no data.
type windowWork struct {
	pair                *QueuePair
	recalling, recalled bool // the stages of an Invalidate that waits for the peer's copy
}

// run reports whether r is done. If not, the pair gets another pass when it can be.
func (s *windowWork) run(r *wv.Request) (done bool) {
	w, _ := r.Window.(*window)
	switch r.Op {
	case wv.OpBind:
		w.bind(&s.pair.parts.access)
	case wv.OpInvalidate:
		return !s.recalling && s.invalidate(w)
	}
	return true
}

// invalidate leaves it to a goroutine to wait for a copy that the peer may be making.
func (s *windowWork) invalidate(w *window) bool {
	_ = w.Close() // never fails
	if block := w.grant.block; block.MayBeLent() && !s.recalled {
		s.recalling = true
		s.pair.device.serving.Go(func() {
			block.RecallLapsed()
			s.pair.Serve(func() { s.recalling, s.recalled = false, true })
		})
		return false
	}
	s.recalled, w.grant.buffer = false, nil
	w.grant.pair.Store(nil)
	return true
}
