package mr

import (
	"github.com/netdirect-go/netdirect/internal/core/memory"
	"github.com/netdirect-go/netdirect/nd"
)

// A MemoryWindow is IND2MemoryWindow. An adapter creates it, and a queue pair's
// Bind and Invalidate open and shut it. Its methods are safe for concurrent use.
type MemoryWindow memory.Window

func (w *MemoryWindow) inner() *memory.Window { return (*memory.Window)(w) }

// GetRemoteToken returns the token of the latest Bind, or 0 before the first.
func (w *MemoryWindow) GetRemoteToken() nd.RemoteToken { return w.inner().RemoteToken() }

// Close takes back the window's grant, if it is bound, and frees it.
func (w *MemoryWindow) Close() error { return w.inner().Close() }
