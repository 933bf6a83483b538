package conformance

import (
	"os"
	"path/filepath"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// It runs alone, since another test's mapping could fill a hole.
func TestRegisterRefusesARangeWithAnUnusablePage(t *testing.T) {
	const pages, readWrite = 33, unix.PROT_READ | unix.PROT_WRITE
	page := os.Getpagesize()
	protect := func(protection int) func(*testing.T, []byte) {
		return func(t *testing.T, spoiled []byte) { must(t, unix.Mprotect(spoiled, protection)) }
	}
	fixture.EachAlone(t, func(t *testing.T, target fixture.Target) {
		node := fixture.Open(t, target)
		for name, c := range map[string]struct {
			spoil    func(t *testing.T, page []byte)
			readable bool
		}{
			"read-only": {protect(unix.PROT_READ), true},
			"PROT_NONE": {protect(unix.PROT_NONE), false},
			"unmapped": {spoil: func(t *testing.T, spoiled []byte) {
				must(t, unix.MunmapPtr(unsafe.Pointer(&spoiled[0]), uintptr(page)))
			}},
			"past a file's end": {spoil: func(t *testing.T, spoiled []byte) {
				needFaultAddresses(t)
				file, err := os.Create(filepath.Join(t.TempDir(), "short"))
				must(t, err)
				defer file.Close()
				must(t, file.Truncate(int64(page)))
				_, err = unix.MmapPtr(int(file.Fd()), int64(page), unsafe.Pointer(&spoiled[0]), uintptr(page), readWrite, unix.MAP_SHARED|unix.MAP_FIXED)
				must(t, err)
			}},
		} {
			t.Run(name, func(t *testing.T) {
				memory, err := unix.Mmap(-1, 0, pages*page, readWrite, unix.MAP_ANON|unix.MAP_PRIVATE)
				must(t, err)
				defer func() { must(t, unix.Munmap(memory)) }()
				region, at := node.NewRegion(), pages/2*page
				defer region.Close()
				c.spoil(t, memory[at:at+page])

				for _, buffer := range [][]byte{memory, memory[:at+1], memory[at+page-1:], memory[at+8 : at+16]} {
					want(t, region.Register(buffer, nd.MRAllowRemoteWrite), nd.AccessViolation, "must be mapped")
					if err := region.Register(buffer, nd.MRAllowRemoteRead); c.readable {
						must(t, err)
						must(t, region.Deregister())
					} else {
						want(t, err, nd.AccessViolation, "must be mapped")
					}
				}
				for _, buffer := range [][]byte{memory[:at], memory[at+page:]} {
					must(t, region.Register(buffer, nd.MRAllowRemoteWrite))
					must(t, region.Deregister())
				}
			})
		}
	})
}
