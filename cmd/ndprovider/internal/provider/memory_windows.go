package provider

import (
	"golang.org/x/sys/windows"

	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/nd"
)

// regionFlags are those that ND2 defines. Another bit must not grant a right that only the SDK knows.
const regionFlags = nd.MRAllowLocalWrite | nd.MRAllowRemoteRead | nd.MRAllowRemoteWrite | nd.MRRDMAReadSink | nd.MRDoNotSecureVM

// A region is IND2MemoryRegion.
type region struct{ overlapped[*mr.MemoryRegion] }

func (r *region) Register(address, length uintptr, flags nd.MRFlags, ov *windows.Overlapped) error {
	buffer, err := bufferAt(address, length)
	if err != nil {
		return err
	}
	return r.run(ov, func() error { return r.inner.Register(buffer, flags&regionFlags) })
}

func (r *region) Deregister(ov *windows.Overlapped) error { return r.run(ov, r.inner.Deregister) }

func (r *region) GetLocalToken() nd.LocalToken { return r.inner.GetLocalToken() }

func (r *region) GetRemoteToken() nd.RemoteToken { return r.inner.GetRemoteToken() }

// A window is IND2MemoryWindow.
type window struct {
	unknown
	inner *mr.MemoryWindow
}

func (w *window) Close() error { return w.inner.Close() }

func (w *window) GetRemoteToken() nd.RemoteToken { return w.inner.GetRemoteToken() }
