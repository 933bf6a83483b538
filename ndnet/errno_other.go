//go:build !windows

package ndnet

import "syscall"

// systemCalls names the call in which TCP would fail.
var systemCalls = map[string]string{"dial": "connect", "listen": "bind", "accept": "accept", "read": "read", "write": "write"}

func nativeErrno(errno syscall.Errno) syscall.Errno { return errno }
