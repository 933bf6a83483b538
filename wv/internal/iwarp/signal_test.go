package iwarp_test

import (
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/nd"
)

// lastRepeat is somewhat more than the time from a ready signal to its last repeat.
const lastRepeat = 1300 * time.Millisecond

// answered returns an initiator that has its reply, and has yet to call CompleteConnect.
func answered(t *testing.T) (*side, *peer) {
	t.Helper()
	s, p, _, connect := call(t, usualTerms)
	p.putBytes(enhanced(peerToPeer|1, readyByWrite|1).encode(replyKey))
	must(t, outcome(t, connect))
	return s, p
}

func TestReadySignalIsRepeatedThreeTimesToASilentPeer(t *testing.T) {
	s, p := answered(t)
	must(t, s.connector.CompleteConnect(patient(t)))
	for range 1 + 3 {
		p.expect(writeSignal)
	}
	p.expectQuietFor(lastRepeat)
	s.drive() // which shows that none has a result
}

func TestReadySignalIsNotRepeatedOnceThePeerHasSent(t *testing.T) {
	s, p := answered(t)
	must(t, s.connector.CompleteConnect(patient(t)))
	p.expectSignal()
	p.sync(1)
	p.skipsSignals = false
	p.expectQuietFor(lastRepeat)
}

func TestReadySignalIsNotRepeatedWithinAMessage(t *testing.T) {
	s, p := answered(t)
	data := noise(1, huge)
	source := s.holding(data, 0)
	must(t, s.connector.CompleteConnect(patient(t)))
	must(t, s.WriteWithImmediate(nil, source.sges(), remote.to, remote.token(), 7, 0))
	time.Sleep(200 * time.Millisecond) // two repeats fall due while the socket is full
	p.expectSignal()
	first := p.get()
	p.skipsSignals = false
	sameText(t, "the Write", first.payload+p.getMessage().payload, data)
	p.expect(immediate(1, 7<<32))
}

func TestRepeatedReadySignalIsNoMessageOfThePrograms(t *testing.T) {
	s, p := connect(t, false)
	m := s.blank(4, writable)
	must(t, s.Receive(nil, nil))
	p.put(writeSignal, write(remote, ""), writeSignal, write(m.target(), "text"), immediate(1, 7<<32), writeSignal)
	equal(t, "the result", s.next(s.receives), nd.Result{RequestType: nd.RequestTypeReceiveImmediate, Immediate: 7, BytesTransferred: 4})
	p.sync(1)
	counters, err := s.host.QueryCounters()
	must(t, err)
	equal(t, "the messages received", counters[nd.CounterMessagesReceived], 2)

	// A program's empty Write with immediate data may name any key, also the signal's.
	must(t, s.Receive(nil, nil))
	p.put(write(m.target(), "text"), writeSignal, immediate(2, 8<<32))
	equal(t, "the result", s.next(s.receives), nd.Result{RequestType: nd.RequestTypeReceiveImmediate, Immediate: 8})
}

// The cards of Chelsio and Intel open with an empty Read, also where MPA has not agreed on one.
func TestOpeningEmptyReadIsOutsideTheReadLimit(t *testing.T) {
	for _, request := range []mpa{{revision: 1}, {revision: 2}, enhanced(1, 1)} {
		for limit := range 2 {
			s := openHost(t).newSide(t)
			m, p := s.holding("text", readable), s.hear(request)
			must(t, outcome(t, s.startAccept(cm.Params{InboundReadLimit: limit})))
			p.getMPA(replyKey)
			reads := []segment{read(1, target{stag: 1}, 0), read(2, m.target(), 4)}[:1+limit]
			p.put(reads...)
			for _, answer := range []string{"", "text"}[:1+limit] {
				p.expect(response(peerSink, answer))
			}
			if limit == 0 {
				p.put(read(2, target{}, 0))
				p.expectTerminate(cause{1, 2, 2}, read(2, target{}, 0))
			}
		}
	}
}
