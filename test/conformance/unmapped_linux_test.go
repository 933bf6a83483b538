package conformance

import (
	"os"
	"path/filepath"
	"runtime/debug"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

var spoilers = map[string]spoiler{"truncated": truncatedFile, "protected": protectedBlock}

// needFaultAddresses skips where SIGBUS comes with no address or a wrong one, as under QEMU 7's user mode.
func needFaultAddresses(t *testing.T) {
	memory, spoil := mapFile(t, os.Getpagesize())
	spoil()
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if fault, ok := recover().(interface{ Addr() uintptr }); !ok || uint64(fault.Addr()) != mr.Address(memory) {
			testenv.Skip(t, "sigbus-address")
		}
	}()
	memory[0]++
}

func truncatedFile(t *testing.T, size int) (memory []byte, spoil func()) {
	needFaultAddresses(t)
	return mapFile(t, size)
}

func mapFile(t *testing.T, size int) (memory []byte, dropLastPage func()) {
	descriptor, err := unix.MemfdCreate(filepath.Base(t.Name()), unix.MFD_CLOEXEC) // a card pins no page of a disk's file
	must(t, err)
	file := os.NewFile(uintptr(descriptor), "memory")
	t.Cleanup(func() { file.Close() })
	must(t, file.Truncate(int64(size)))
	memory, err = unix.Mmap(descriptor, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	must(t, err)
	t.Cleanup(func() { must(t, unix.Munmap(memory)) })
	return memory, func() { must(t, file.Truncate(int64(size-os.Getpagesize()))) }
}

// protectedBlock stands in for a page that is unmapped, which another mapping could fill.
func protectedBlock(t *testing.T, size int) (memory []byte, spoil func()) {
	memory, err := mr.Alloc(size)
	must(t, err)
	last := memory[size-os.Getpagesize():]
	t.Cleanup(func() {
		must(t, unix.Mprotect(last, unix.PROT_READ|unix.PROT_WRITE))
		must(t, mr.Free(memory))
	})
	return memory, func() { must(t, unix.Mprotect(last, unix.PROT_NONE)) }
}

// It runs alone, since another test's mapping could fill the hole.
func TestThePeerReadsABufferThatWasUnmapped(t *testing.T) {
	unmapped := func(t *testing.T, size int) (memory []byte, spoil func()) {
		page := os.Getpagesize()
		whole, err := unix.Mmap(-1, 0, size+page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
		must(t, err)
		t.Cleanup(func() { must(t, unix.Munmap(whole)) })
		return whole[:size], func() { must(t, unix.MunmapPtr(unsafe.Pointer(&whole[size-page]), uintptr(page))) }
	}
	fixture.EachAlone(t, func(t *testing.T, target fixture.Target) {
		checkSpoiledUse(t, target, unmapped, uses["the peer's Read"], 8)
	})
}

func TestAtomicOnMemoryThatHasGoneFailsOnlyItsConnection(t *testing.T) {
	eachMemory(t, func(t *testing.T, target fixture.Target, zeros memoryKind) {
		if target.Has(fixture.PinsPages) {
			return
		}
		for _, spoilsWord := range []bool{true, false} {
			memory, spoil := truncatedFile(t, os.Getpagesize())
			client, server := fixture.Pair(t, target, qp.Config{})
			old, counter, owner := client.Register(memory[:word], fixture.LocalRights), zeros(server.Node, word, nd.MRAllowRemoteAtomic), client
			if spoilsWord {
				old, counter, owner = client.Zeros(word), server.Register(memory[:word], nd.MRAllowRemoteAtomic), server
			}
			for range 5 { // so that shm lends
				must(t, increment(client, opAdd, old.All(), counter.At(0), counter.Token(), 0))
				client.Expect(done(opAdd, "atomic"))
			}
			spoil()
			must(t, increment(client, opAdd, old.All(), counter.At(0), counter.Token(), 0))
			client.Expect(failed(opAdd, "atomic", nd.AccessViolation))
			want(t, owner.AwaitEnd(), nd.AccessViolation, "no longer mapped", "until Deregister")
		}
	})
}
