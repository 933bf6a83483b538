package conformance

import (
	"flag"
	"testing"

	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestMain(m *testing.M) {
	// These are defaults; -rapid.seed=0 explores new sequences.
	defaults := map[string]string{"rapid.seed": "1", "rapid.checks": "60", "rapid.steps": "60", "rapid.nofailfile": "true"}
	if len(testenv.Devices()) > 0 {
		defaults["rapid.checks"] = "15"
	}
	for name, value := range defaults {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	fixture.Main(m)
}

// The words that nearly every line uses.
var (
	each    = fixture.Each
	must    = fixture.Must
	want    = fixture.Want
	start   = fixture.Start
	outcome = fixture.Outcome

	done     = fixture.Done
	sent     = fixture.Sent
	received = fixture.Received
	notified = fixture.ReceivedImmediate
	failed   = fixture.Failed
)

const (
	opReceive    = nd.RequestTypeReceive
	opSend       = nd.RequestTypeSend
	opBind       = nd.RequestTypeBind
	opInvalidate = nd.RequestTypeInvalidate
	opRead       = nd.RequestTypeRead
	opWrite      = nd.RequestTypeWrite
	opAdd        = nd.RequestTypeFetchAndAdd
	opSwap       = nd.RequestTypeCompareAndSwap

	kib = 1 << 10
	mib = 1 << 20
)

func canceled(kind nd.RequestType, requestContext any) nd.Result {
	return failed(kind, requestContext, nd.Canceled)
}

// rounds returns how often to repeat a scenario: less on a device, which may be emulated,
// and with -short, which is for Wine and QEMU.
func rounds(target fixture.Target, software, device int) int {
	if target.IsDevice() || testing.Short() {
		return device
	}
	return software
}

// access posts a Read or a Write.
func access(e *fixture.End, kind nd.RequestType, requestContext any, sge []nd.SGE, address uint64, token nd.RemoteToken) error {
	if kind == opRead {
		return e.Read(requestContext, sge, address, token, 0)
	}
	return e.Write(requestContext, sge, address, token, 0)
}

// eachAccess runs test for Read and for Write on every target.
func eachAccess(t *testing.T, test func(*testing.T, fixture.Target, nd.RequestType)) {
	each(t, func(t *testing.T, target fixture.Target) {
		for _, kind := range []nd.RequestType{opRead, opWrite} {
			t.Run(kind.String(), func(t *testing.T) { test(t, target, kind) })
		}
	})
}

// expectRefusal checks the next result and the end of a queue pair whose peer
// refuses a request, as far as the transport tells of that.
func expectRefusal(t *testing.T, initiator *fixture.End, kind nd.RequestType, status nd.Status) {
	t.Helper()
	target, result := initiator.Target, initiator.Next(kind)
	fixture.Equal(t, "the type of the result", result.RequestType, kind)
	if kind == opRead || kind == opAdd || kind == opSwap || target.Has(fixture.AwaitsVerdict) {
		if result.Status == nd.Success {
			t.Fatalf("the %v succeeded, although the peer must refuse it", kind)
		}
		if target.Has(fixture.TellsRefusal) {
			want(t, result.Err(), status)
		}
	} else if target.Has(fixture.TellsRefusal) {
		fixture.WantOneOf(t, result.Err(), nd.Success, status)
	}
	if cause := initiator.AwaitEnd(); target.Has(fixture.TellsRefusal) {
		want(t, cause, status)
	}
}

// arrive returns once the receiver's provider has taken all that the sender has
// posted, without polling the receiver: a Read cannot pass earlier requests.
func arrive(t *testing.T, sender, receiver *fixture.End) {
	t.Helper()
	source, sink := receiver.Zeros(1), sender.Zeros(1)
	must(t, sender.Read("arrival", sink.All(), source.At(0), source.Token(), 0))
	sender.Expect(done(opRead, "arrival"))
}

// deliver leaves the results of count empty messages at the receiver, with the
// contexts 0 and up.
func deliver(t *testing.T, sender, receiver *fixture.End, count int, flags nd.OpFlags) {
	t.Helper()
	for i := range count {
		must(t, receiver.Receive(i, nil))
		must(t, sender.Send(i, nil, flags))
		sender.Expect(sent(i))
	}
	arrive(t, sender, receiver)
}
