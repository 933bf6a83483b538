package ibv

import (
	"testing"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestBothEndsHearOfAFailureThatNobodyPollsFor(t *testing.T) {
	eachDevice(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{})
		from, readOnly := client.Zeros(8), server.Register(make([]byte, 8), nd.MRAllowRemoteRead)
		fixture.Must(t, client.Write(nil, from.All(), readOnly.At(0), readOnly.Token(), nd.OpSilentSuccess))

		fixture.Want(t, server.AwaitEnd(), nd.ConnectionAborted, "rights or bounds")
		if target.Has(fixture.TellsRefusal) {
			fixture.Want(t, client.AwaitEnd(), nd.AccessViolation, "Write of 8 bytes", "verbs status 10", "vendor code")
		} else {
			fixture.Want(t, client.AwaitEnd(), nd.ConnectionDisconnected, "kernel's log")
		}
	})
}

func TestABadBufferIsNamed(t *testing.T) {
	eachDevice(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{MaxInitiatorRequestSge: 2})
		fixture.Must(t, server.Receive(nil, server.Zeros(64).All()))
		sges := client.Zeros(16).SGEs(0, 8, 16)
		sges[1].Buffer = make([]byte, 24)
		fixture.Must(t, client.Send("out", sges, 0))
		client.Expect(fixture.Failed(nd.RequestTypeSend, "out", nd.AccessViolation))
		fixture.Want(t, client.Err(), nd.AccessViolation, "24 bytes", "SGE 1", "region's 16 bytes")
	})
}
