package mr

import (
	"github.com/netdirect-go/netdirect/internal/core/memory"
	"github.com/netdirect-go/netdirect/nd"
)

// A MemoryWindow is ND2's IND2MemoryWindow: a temporary grant of a part of a region. An
// adapter creates it. A queue pair's Bind starts the grant, and its Invalidate ends it. Its
// methods are safe for concurrent use.
type MemoryWindow memory.Window

func (w *MemoryWindow) inner() *memory.Window { return (*memory.Window)(w) }

func (w *MemoryWindow) isMissing() bool { return w == nil || w.inner().Adapter() == nil }

// GetRemoteToken returns the token of the latest Bind, or 0 before the first.
func (w *MemoryWindow) GetRemoteToken() nd.RemoteToken {
	if w.isMissing() {
		return 0
	}
	return w.inner().RemoteToken()
}

// Remote returns what the peer needs to reach part, which is a slice of the buffer of the
// latest Bind.
func (w *MemoryWindow) Remote(part []byte) nd.RemoteBuffer {
	return nd.RemoteBuffer{Address: Address(part), Length: len(part), Token: w.GetRemoteToken()}
}

// Close takes back the window's grant, if it is bound, and frees it.
func (w *MemoryWindow) Close() error {
	if w.isMissing() {
		return nil
	}
	return w.inner().Close()
}
