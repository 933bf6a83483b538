package ibv

import (
	"testing"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestReadOnlyMemoryCanBeSentButNotReceivedInto(t *testing.T) {
	eachDevice(t, func(t *testing.T, target fixture.Target) {
		pages, err := unix.Mmap(-1, 0, 4096, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
		fixture.Must(t, err)
		t.Cleanup(func() { fixture.Must(t, unix.Munmap(pages)) })
		copy(pages, fixture.Pattern(1, len(pages)))
		fixture.Must(t, unix.Mprotect(pages, unix.PROT_READ))

		client, server := fixture.Pair(t, target, qp.Config{})
		fixture.Want(t, client.NewRegion().Register(pages, nd.MRAllowLocalWrite), nd.AccessViolation, "writable")
		inbox := server.Zeros(len(pages))
		fixture.Must(t, server.Receive(nil, inbox.All()))
		fixture.Must(t, client.Send(nil, client.Register(pages, 0).All(), 0))
		server.Expect(fixture.Received(nil, len(pages)))
		fixture.SameBytes(t, "the message", inbox.Bytes, pages)
	})
}
