//go:build !linux

package spin

func yieldThread() {}
