//go:build windows && !386

package ndspi

import (
	"sync"

	"github.com/netdirect-go/netdirect/internal/ndabi"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

type window struct {
	mu     sync.Mutex // guards the rest, and keeps Close from overtaking a post
	object *object    // nil once closed
	key    wv.Key
	// What the next Bind grants. The region is not closed before the window, and pins the bytes.
	region        *object
	start, length uintptr
}

var _ wv.LateKeyWindow = (*window)(nil)

func (d *device) CreateWindow() (wv.Window, error) {
	created, status := d.adapter.create(ndabi.AdapterCreateMemoryWindow, &ndabi.IIDMemoryWindow)
	if err := d.check(status, "create a memory window"); err != nil {
		return nil, err
	}
	return &window{object: created}, nil
}

// Prepare leaves the rights to the flags of the request.
func (w *window) Prepare(within wv.Region, buffer []byte, _ nd.OpFlags) (wv.Key, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.key, w.region, w.start, w.length = 0, within.(*region).object, address(&buffer[0]), uintptr(len(buffer))
	return 0, nil
}

// post hands a Bind or Invalidate to the vendor's queue pair, unless the window is closed.
func (w *window) post(pair *object, op wv.Opcode, context uintptr, flags nd.OpFlags) (status nd.Status, isOpen bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.object == nil:
		return status, false
	case op == wv.OpInvalidate:
		return pair.call(ndabi.QPInvalidate, context, address(w.object), uintptr(flags)), true
	}
	if status = pair.call(ndabi.QPBind, context, address(w.region), address(w.object), w.start, w.length, uintptr(flags)); !status.Failed() {
		w.key = keyOf(w.object.invoke(ndabi.WindowGetRemoteToken))
	}
	return status, true
}

func (w *window) Key() wv.Key {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.key
}

func (w *window) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.object != nil {
		w.object.release()
	}
	w.object, w.region = nil, nil
	return nil
}

// AwaitAccesses has nothing to wait for, since the vendor does in Release.
func (w *window) AwaitAccesses() {}
