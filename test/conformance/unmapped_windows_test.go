package conformance

import (
	"os"
	"testing"

	"golang.org/x/sys/windows"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

var spoilers = map[string]spoiler{
	"protected":   lastPage(protect(windows.PAGE_NOACCESS)),
	"decommitted": lastPage(decommit),
}

func protect(protection uint32) func(pages []byte) error {
	return func(pages []byte) error {
		return windows.VirtualProtect(uintptr(cpu.Address(pages)), uintptr(len(pages)), protection, new(uint32))
	}
}

func decommit(pages []byte) error {
	return windows.VirtualFree(uintptr(cpu.Address(pages)), uintptr(len(pages)), windows.MEM_DECOMMIT)
}

func allocatePages(t *testing.T, size int) []byte {
	memory, err := mr.Alloc(size)
	must(t, err)
	t.Cleanup(func() { must(t, mr.Free(memory)) })
	return memory
}

func lastPage(spoil func(page []byte) error) spoiler {
	return func(t *testing.T, size int) ([]byte, func()) {
		memory := allocatePages(t, size)
		return memory, func() { must(t, spoil(memory[size-os.Getpagesize():])) }
	}
}

func TestRegisterRefusesARangeWithAnUnusablePage(t *testing.T) {
	const pages = 33
	page := os.Getpagesize()
	each(t, func(t *testing.T, target fixture.Target) {
		for name, c := range map[string]struct {
			spoil    func(page []byte) error
			readable bool
		}{
			"read-only":     {protect(windows.PAGE_READONLY), true},
			"PAGE_NOACCESS": {protect(windows.PAGE_NOACCESS), false},
			"PAGE_GUARD":    {protect(windows.PAGE_READWRITE | windows.PAGE_GUARD), false},
			"decommitted":   {decommit, false},
		} {
			t.Run(name, func(t *testing.T) {
				memory, at := allocatePages(t, pages*page), pages/2*page
				region := fixture.Open(t, target).NewRegion()
				must(t, c.spoil(memory[at:at+page]))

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

func TestMemoryMappedReadOnlyCanOnlyBeASource(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		pages := allocatePages(t, 64*kib)
		copy(pages, fixture.Pattern(1, len(pages)))
		must(t, protect(windows.PAGE_READONLY)(pages))

		client, server := fixture.Pair(t, target, qp.Config{})
		for _, writing := range []nd.MRFlags{nd.MRAllowLocalWrite, nd.MRAllowRemoteWrite, nd.MRRDMAReadSink} {
			want(t, client.NewRegion().Register(pages[1:], writing), nd.AccessViolation, "writable")
		}
		inbox := server.Zeros(len(pages))
		must(t, server.Receive("in", inbox.All()))
		must(t, client.Send(nil, client.Register(pages, nd.MRAllowRemoteRead).All(), 0))
		server.Expect(received("in", len(pages)))
		fixture.SameBytes(t, "the message", inbox.Bytes, pages)
	})
}
