package shm

import (
	"testing"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// The confirmation goes by the socket and a Send by the ring, so the Send can be seen first.
func TestARefusedSendThatOvertakesTheConfirmationLetsAcceptSucceed(t *testing.T) {
	end := newEnd(t)
	fixture.Must(t, end.Receive("in", nil))
	p, accept := beginJoin(t, end)
	p.send("no")
	fixture.Must(t, fixture.Outcome(t, accept))
	fixture.Equal(t, "the Receive's status", end.Next(nd.RequestTypeReceive).Status, nd.DataOverrun)
}
