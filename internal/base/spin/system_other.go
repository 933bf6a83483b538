//go:build !linux

package spin

import "runtime"

// A readyEvent has no descriptor here, so the network poller runs only on Go's own terms.
type readyEvent struct{}

func (*readyEvent) open()  {}
func (*readyEvent) await() { runtime.Gosched() }
func (*readyEvent) close() {}
