package clock

import (
	"syscall"
	"time"
	"unsafe"
)

// On Windows, package time moves only with the timer interrupt, about once a millisecond.
var (
	kernel32     = syscall.NewLazyDLL("kernel32.dll")
	readCounter  = kernel32.NewProc("QueryPerformanceCounter").Addr()
	nanosPerTick = float64(time.Second) / float64(query(kernel32.NewProc("QueryPerformanceFrequency").Addr()))
	epoch        = query(readCounter)
)

func now() time.Duration { return time.Duration(float64(query(readCounter)-epoch) * nanosPerTick) }

func query(function uintptr) (value int64) {
	_, _, _ = syscall.SyscallN(function, uintptr(unsafe.Pointer(&value))) // neither can fail
	return value
}
