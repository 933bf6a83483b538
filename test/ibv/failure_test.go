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

// With two processors, the Disconnect at times arrives while the device is still in the Send.
func TestADisconnectThatAnswersASendIsNoFault(t *testing.T) {
	eachDevice(t, func(t *testing.T, target fixture.Target) {
		for range 10 {
			client, server := fixture.Pair(t, target, qp.Config{})
			fixture.Must(t, server.Receive("last", nil))
			posted := make(chan error)
			go func() { posted <- client.Send(nil, nil, 0) }()
			server.Expect(fixture.Received("last", 0))
			fixture.Must(t, server.Connector.Disconnect(t.Context()))
			fixture.Must(t, <-posted)
			fixture.Want(t, client.AwaitEnd(), nd.ConnectionDisconnected)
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

func TestAnEmptyReadOfABusyPeerSucceedsOrIsExplained(t *testing.T) {
	eachDevice(t, func(t *testing.T, target fixture.Target) {
		const size, writes = 1 << 20, 4
		client, server := fixture.Pair(t, target, qp.Config{})
		from, to := server.Filled(1, size), client.Zeros(size)
		fixture.Must(t, client.Receive("busy", nil))
		fixture.Must(t, server.Send(nil, nil, nd.OpDefer))
		for i := range writes {
			fixture.Must(t, server.Write(i, from.All(), to.At(0), to.Token(), nd.OpDefer))
		}
		go server.InitiatorCQ.GetResults(make([]nd.Result, 1)) // the device may send all within this call
		client.Expect(fixture.Received("busy", 0))
		fixture.Must(t, client.Read(nil, nil, from.At(0), from.Token(), 0))
		if result := fixture.Take(t, client.InitiatorCQ, 1)[0]; target.Has(fixture.AnswersEmptyReads) {
			fixture.Equal(t, "the Read's status", result.Status, nd.Success)
		} else if result.Status != nd.Success {
			fixture.Want(t, client.Err(), nd.DataError, "read one byte instead")
		}
	})
}
