package conformance

import (
	"testing"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestMemoryMappedReadOnlyCanOnlyBeASource(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		pages, err := unix.Mmap(-1, 0, 64*kib, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
		must(t, err)
		t.Cleanup(func() { must(t, unix.Munmap(pages)) })
		copy(pages, fixture.Pattern(1, len(pages)))
		must(t, unix.Mprotect(pages, unix.PROT_READ))

		client, server := fixture.Pair(t, target, qp.Config{})
		for _, writing := range []nd.MRFlags{nd.MRAllowLocalWrite, nd.MRAllowRemoteWrite, nd.MRRDMAReadSink} {
			want(t, client.NewRegion().Register(pages[1:], writing), nd.AccessViolation, "writable")
		}
		inbox := server.Zeros(len(pages))
		must(t, server.Receive("in", inbox.All()))
		must(t, client.Send(nil, client.Register(pages, nd.MRAllowRemoteRead).All(), 0))
		server.Expect(received("in", len(pages)))
		fixture.SameBytes(t, "the message", inbox.Bytes, pages)

		client.Expect(sent(nil))
		region, window := client.Register(pages, 0).Region, client.NewWindow()
		err = client.Bind("bind", region, window, pages[kib:2*kib], nd.OpAllowRead)
		hasOwnWindows := target.IsDevice() && client.Info.AdapterFlags&nd.AdapterWindowsUnconfined == 0
		if !target.Has(fixture.BindsReadOnlyMemory) || hasOwnWindows {
			want(t, err, nd.AccessViolation, "read-only", "MRAllowRemoteRead")
			fixture.Ping(client, server)
			return
		}
		must(t, err)
		client.Expect(done(opBind, "bind"))
		must(t, server.Read("read", inbox.SGEs(0, kib), mr.Address(pages[kib:]), window.GetRemoteToken(), 0))
		server.Expect(done(opRead, "read"))
		fixture.SameBytes(t, "the window", inbox.Bytes[:kib], pages[kib:2*kib])
	})
}
