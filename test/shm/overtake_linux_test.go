package shm

import (
	"testing"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// The confirmation goes by the socket and a Send by the ring, so the Send can be seen first.
func TestARefusedSendThatOvertakesTheConfirmationLetsAcceptSucceed(t *testing.T) {
	for version, size := range map[byte]int{1: areaSize, 2: area2Size} {
		end := newEnd(t)
		fixture.Must(t, end.Receive("in", nil))
		p, accept := beginJoin(t, end, version, size)
		if version == 1 {
			p.put(kindSend|last|2<<lengthShift, []byte("no"))
		} else {
			(&recordPeer{rawPeer: p}).put(requests, recordSend|recordLast|2<<recordLengthShift, 0, nil, []byte("no"))
		}
		fixture.Must(t, fixture.Outcome(t, accept))
		fixture.Equal(t, "the Receive's status", end.Next(nd.RequestTypeReceive).Status, nd.DataOverrun)
	}
}
