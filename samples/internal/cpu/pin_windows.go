package cpu

import (
	"errors"
	"math/bits"
	"syscall"

	"golang.org/x/sys/windows"
)

var setProcessAffinityMask = syscall.NewLazyDLL("kernel32.dll").NewProc("SetProcessAffinityMask")

func (s Set) pin() error {
	var mask uintptr
	for _, n := range s {
		if n >= bits.UintSize {
			return errors.New("a process is pinned within one processor group")
		}
		mask |= 1 << n
	}
	if ok, _, err := setProcessAffinityMask.Call(uintptr(windows.CurrentProcess()), mask); ok == 0 {
		return err
	}
	return nil
}
