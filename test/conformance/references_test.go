package conformance

import (
	"errors"
	"runtime"
	"testing"
	"weak"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestTheRegionAloneKeepsAPostedBufferAlive(t *testing.T) {
	fixture.Each(t, func(t *testing.T, target fixture.Target) {
		const size = 4096
		client, server := fixture.Pair(t, target, qp.Config{})
		region := server.NewRegion()
		inbox := func() weak.Pointer[[size]byte] {
			buffer := new([size]byte)
			must(t, region.Register(buffer[:], nd.MRAllowLocalWrite))
			must(t, server.Receive("in", []nd.SGE{{Buffer: buffer[:], MemoryRegionToken: region.GetLocalToken()}}))
			return weak.Make(buffer)
		}()
		runtime.GC()

		message := client.Filled(1, size)
		must(t, client.Send(nil, message.All(), 0))
		server.Expect(fixture.Received("in", size))
		if inbox.Value() == nil {
			t.Fatal("the buffer was collected while it was registered")
		}
		fixture.SameBytes(t, "the message", inbox.Value()[:], message.Bytes)

		must(t, region.Deregister())
		fixture.Eventually(t, func() error {
			if runtime.GC(); inbox.Value() != nil {
				return errors.New("something still points to the buffer after Deregister")
			}
			return nil
		})
	})
}
