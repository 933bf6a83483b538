package conformance

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/mr"
)

var spoilers = map[string]spoiler{"truncated": truncatedFile, "protected": protectedBlock}

func truncatedFile(t *testing.T, size int) (memory []byte, spoil func()) {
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
