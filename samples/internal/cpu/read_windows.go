package cpu

import (
	"runtime"
	"syscall"
	"unsafe"
)

var getSystemTimes = syscall.NewLazyDLL("kernel32.dll").NewProc("GetSystemTimes")

// Read returns the counters of the whole machine.
func Read() Reading {
	var idle, kernel, user uint64 // kernel includes idle
	if ok, _, _ := getSystemTimes.Call(uintptr(unsafe.Pointer(&idle)),
		uintptr(unsafe.Pointer(&kernel)), uintptr(unsafe.Pointer(&user))); ok == 0 {
		return Reading{}
	}
	return Reading{float64(kernel + user - idle), float64(kernel+user) / float64(runtime.NumCPU())}
}
