package soft

import (
	"sync"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/sharedmem"
	"github.com/netdirect-go/netdirect/internal/sealed"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// A region has one key, for local and remote use.
type region struct {
	sealed.Impl
	grant  grant
	key    wv.Key
	device *Device
}

// Register implements wv.Device.
func (d *Device) Register(buffer []byte, flags nd.MRFlags) (wv.Region, error) {
	rights := localRead
	if flags&nd.MRAllowLocalWrite != 0 {
		if isReadOnly(buffer) {
			return nil, fault.New(nd.AccessViolation, "the buffer is mapped read-only, and must be writable for %v", flags)
		}
		rights |= localWrite
	}
	if flags&nd.MRAllowRemoteRead != 0 {
		rights |= RemoteRead
	}
	if flags&nd.MRAllowRemoteWrite == nd.MRAllowRemoteWrite {
		rights |= RemoteWrite
	}
	r := &region{device: d}
	r.key = d.prepare(&r.grant, buffer, rights)
	r.grant.activate(r.key)
	return r, nil
}

func (d *Device) prepare(g *grant, buffer []byte, rights Rights) wv.Key {
	g.buffer, g.rights = buffer, rights
	if d.traits.Lends && rights&(RemoteRead|RemoteWrite) != 0 {
		g.block = sharedmem.Whole(buffer)
	}
	return d.keys.reserve(g)
}

func (r *region) LocalKey() wv.Key  { return r.key }
func (r *region) RemoteKey() wv.Key { return r.key }

func (r *region) Close() error {
	r.device.keys.revoke(&r.grant, r.key)
	return nil
}

type window struct {
	sealed.Impl
	device *Device

	mu    sync.Mutex
	grant grant
	key   wv.Key // 0 unless prepared or bound
}

// CreateWindow implements wv.Device.
func (d *Device) CreateWindow() (wv.Window, error) { return &window{device: d}, nil }

func (w *window) Prepare(_ wv.Region, buffer []byte, flags nd.OpFlags) (wv.Key, error) {
	var rights Rights
	if flags&nd.OpAllowRead != 0 {
		rights |= RemoteRead
	}
	if flags&nd.OpAllowWrite != 0 {
		rights |= RemoteWrite
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.key = w.device.prepare(&w.grant, buffer, rights)
	return w.key, nil
}

// bind opens the window to q's peer, unless it was closed since the post.
func (w *window) bind(q *QueuePair) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.key != 0 {
		w.grant.pair = q
		w.grant.activate(w.key)
	}
}

func (w *window) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.key != 0 {
		w.device.keys.revoke(&w.grant, w.key)
		w.key = 0
	}
	return nil
}
