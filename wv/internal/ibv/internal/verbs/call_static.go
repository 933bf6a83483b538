//go:build linux && !cgo && !ndpurego

package verbs

import "syscall"

// This build stays a static binary. No library opens, so nothing is called.

func openLibrary(string) (func(string) function, error) { return nil, ErrStatic }

func (*preparedCall) run() int32 { return int32(syscall.ENOSYS) }

func (function) callWords([maxArgs]uintptr) (uintptr, syscall.Errno) { return 0, syscall.ENOSYS }
