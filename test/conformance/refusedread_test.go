package conformance

import (
	"fmt"
	"testing"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestNothingBehindARefusedReadTakesEffect(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		if !target.Has(fixture.Extended) { // siw checks a Read only when it answers it
			return
		}
		for _, earlier := range []int{0, rounds(target, 3*mib, 64*kib)} {
			for _, lent := range []bool{false, true} {
				t.Run(fmt.Sprintf("after a Read of %d bytes, lent %v", earlier, lent), func(t *testing.T) {
					checkRefusedRead(t, target, earlier, lent)
				})
			}
		}
	})
}

func checkRefusedRead(t *testing.T, target fixture.Target, earlier int, lent bool) {
	client, server := fixture.Pair(t, target, qp.Config{})
	words, local := server.Register(make([]byte, 16), fixture.AtomicRights), client.Filled(1, 24)
	if lent {
		words = server.Lendable(16, fixture.AtomicRights)
		for range 100 { // by when shm has lent it
			must(t, client.Read(nil, local.SGEs(8, 16), words.At(0), words.Token(), 0))
			client.Expect(done(opRead, nil))
		}
	}
	source, sink := server.Filled(2, 1+earlier), client.Zeros(1+earlier)
	must(t, server.Receive("in", nil))
	if earlier > 0 {
		must(t, client.Read("good", sink.All(), source.At(0), source.Token(), nd.OpDefer))
	}
	must(t, client.Read("bad", local.SGEs(8, 16), words.At(0), ^words.Token(), nd.OpDefer))
	must(t, client.Write("write", local.SGEs(0, 8), words.At(0), words.Token(), nd.OpDefer))
	must(t, client.FetchAndAdd("add", local.SGEs(16, 24), words.At(8), words.Token(), 1, nd.OpDefer))
	must(t, client.Send("send", nil, 0))

	if earlier > 0 {
		client.Expect(done(opRead, "good"))
		fixture.SameBytes(t, "the Read before", sink.Bytes, source.Bytes)
	}
	client.Expect(failed(opRead, "bad", nd.AccessViolation), canceled(opWrite, "write"), canceled(opAdd, "add"), canceled(opSend, "send"))
	want(t, client.AwaitEnd(), nd.AccessViolation, "Read")
	_ = server.AwaitEnd() // Its result says more.
	server.Expect(canceled(opReceive, "in"))
	fixture.SameBytes(t, "the target of the Write and the atomic", words.Bytes, make([]byte, 16))
}
