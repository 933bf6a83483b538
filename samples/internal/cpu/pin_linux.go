package cpu

import (
	"errors"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// pin goes through the threads, since each has its own affinity. A new thread inherits
// that of its creator, so it repeats until it finds none that is not pinned.
func (s Set) pin() error {
	var want unix.CPUSet
	for _, n := range s {
		want.Set(n)
	}
	for again := true; again; {
		threads, err := os.ReadDir("/proc/self/task")
		if err != nil {
			return err
		}
		again = false
		for _, thread := range threads {
			id, _ := strconv.Atoi(thread.Name())
			changed, err := pinThread(id, &want)
			if err != nil && !errors.Is(err, unix.ESRCH) { // it may have exited
				return err
			}
			again = again || changed
		}
	}
	return nil
}

func pinThread(id int, want *unix.CPUSet) (changed bool, err error) {
	var got unix.CPUSet
	if err := unix.SchedGetaffinity(id, &got); err != nil || got == *want {
		return false, err
	}
	if err := unix.SchedSetaffinity(id, want); err != nil {
		return false, err
	}
	if err := unix.SchedGetaffinity(id, &got); err != nil || got == *want {
		return true, err
	}
	return true, errors.New("some are not available") // The kernel drops those silently.
}
