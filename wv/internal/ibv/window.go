//go:build linux

package ibv

import (
	"errors"
	"sync"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/verbs"
)

// A window is the device's own, of type 2. Where there are none it is a second
// region over the same bytes, which any peer of the adapter can use.
type window struct {
	device *device

	// mu keeps Close from freeing mw while a Bind is being posted.
	mu     sync.Mutex
	mw     *verbs.MW // nil for a second region, and once closed
	key    uint32
	region *region
	buffer []byte
	access verbs.Access
	second *region // over just the window's bytes, if they need one
}

func (d *device) CreateWindow() (wv.Window, error) {
	w := &window{device: d}
	if d.traits.windows {
		mw, err := d.pd.CreateWindow()
		if err != nil {
			return nil, d.cannot("create a memory window", err)
		}
		w.mw, w.key = mw, mw.Key
	}
	return w, nil
}

func (w *window) Prepare(within wv.Region, buffer []byte, rights nd.OpFlags) (wv.Key, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	var access verbs.Access
	if rights&nd.OpAllowRead != 0 {
		access |= verbs.AccessRemoteRead
	}
	if rights&nd.OpAllowWrite != 0 {
		access |= verbs.AccessRemoteWrite
	}
	if w.mw == nil {
		return w.prepareSecondRegion(buffer, access)
	}
	r := within.(*region)
	if r.access&verbs.AccessBind == 0 {
		return 0, fault.New(nd.AccessViolation,
			"%s binds no window to memory that is mapped read-only; register it with MRAllowRemoteRead instead", w.device.name)
	}
	if w.device.traits.rxe && len(buffer) < len(r.buffer) {
		// rxe checks only the bounds of the region under a window.
		var err error
		if r, err = w.device.register(buffer, r.access&(verbs.AccessBind|verbs.AccessLocalWrite)); err != nil {
			return 0, err
		}
		w.second = r
	}
	w.mw.Key, w.key = w.key, verbs.NextKey(w.key)
	w.region, w.buffer, w.access = r, buffer, access
	return wv.Key(w.key), nil
}

func (w *window) prepareSecondRegion(buffer []byte, access verbs.Access) (_ wv.Key, err error) {
	if access&verbs.AccessRemoteWrite != 0 {
		access |= verbs.AccessLocalWrite
	}
	if w.second, err = w.device.register(buffer, access); err != nil {
		return 0, err
	}
	return w.second.remote, nil
}

// describe turns wr, an empty Write, into the Bind or Invalidate. It stays an
// empty Write if the device has nothing to do. The caller holds mu.
func (w *window) describe(wr *verbs.SendWR, op wv.Opcode) error {
	switch {
	case w.mw == nil && op == wv.OpInvalidate:
		return w.closeSecondRegion()
	case w.mw == nil:
	case op == wv.OpBind:
		wr.Opcode, wr.Window, wr.BindKey, wr.InvalidateKey = verbs.OpBind, verbs.HandleOf(w.mw), w.key, 0
		wr.BindRegion, wr.BindAccess = verbs.HandleOf(w.region.mr), w.access
		wr.BindAddress, wr.BindLength = verbs.Address(w.buffer), uint64(len(w.buffer))
	default:
		wr.Opcode, wr.InvalidateKey = verbs.OpInvalidate, w.key
		w.region, w.buffer = nil, nil
	}
	return nil
}

// invalidated follows an Invalidate that has succeeded.
func (w *window) invalidated() {
	w.mu.Lock()
	defer w.mu.Unlock()
	_ = w.closeSecondRegion() // it grants nothing, and else goes with the device
}

func (w *window) closeSecondRegion() error {
	second := w.second
	if w.second = nil; second == nil {
		return nil
	}
	return second.Close()
}

func (w *window) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	var err error
	if w.mw != nil {
		err = w.device.freed("a memory window", w.mw.Destroy())
	}
	w.mw, w.region, w.buffer = nil, nil, nil
	return errors.Join(err, w.closeSecondRegion())
}

// AwaitAccesses has nothing to wait for, since the kernel does in Close.
func (w *window) AwaitAccesses() {}
