//go:build !linux

package soft

func isReadOnly([]byte) bool { return false }
