//go:build !linux && !windows

package spin

func yieldThread() {}
