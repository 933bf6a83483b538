//go:build linux

package verbs

import (
	"math"
	"runtime"
	"slices"
	"sync"
)

// Many releases of librdmacm, including Debian 12's, sort devices by memory address and
// compare the addresses in 32 bits. If two devices lie far apart, adding or removing a device
// makes the library lose the others and then deadlock. They lie far apart if glibc allocated
// one from its main heap and one from a thread's heap, which in Go is a matter of chance. So
// the SDK has libibverbs allocate all devices first, on threads whose heaps lie close
// together.

var discovered = struct {
	sync.Mutex
	lowest, highest uintptr
	present         []uintptr
	contexts        map[uintptr]sharedContext // librdmacm's, by device
}{lowest: math.MaxUint, contexts: map[uintptr]sharedContext{}}

// Discover has libibverbs allocate any new devices off the main heap.
func Discover() {
	discovered.Lock()
	defer discovered.Unlock()
	discover()
}

// discover reports whether all that it has seen lie close enough for librdmacm. The lock is held.
func discover() (areClose bool) {
	const mostThreads = 8
	offMainHeap(mostThreads, func() {
		count := new(int32)
		list, _ := ibv.getDevices.call(count)
		if list == 0 {
			return
		}
		discovered.present = slices.Clone(wordsAt(list, int(*count)))
		for _, device := range discovered.present {
			discovered.lowest, discovered.highest = min(discovered.lowest, device), max(discovered.highest, device)
		}
		_, _ = ibv.freeDevices.call(list) // libibverbs keeps the devices
	})
	return discovered.highest-discovered.lowest <= math.MaxInt32
}

// offMainHeap runs work on a thread whose heap is mapped near the libraries, or
// on the last that it may try.
func offMainHeap(threads int, work func()) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	const uncachedSize, near = 4096, 1 << 38
	block, _ := libc.malloc.call(uncachedSize)
	_, _ = libc.free.call(block)
	if library := uintptr(ibv.getDevices); max(block, library)-min(block, library) < near || threads == 1 {
		work()
		return
	}
	var other sync.WaitGroup
	other.Go(func() { offMainHeap(threads-1, work) })
	other.Wait()
}
