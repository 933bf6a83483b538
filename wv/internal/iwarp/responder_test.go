package iwarp_test

import (
	"testing"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/nd"
)

func TestResponderNegotiates(t *testing.T) {
	terms := cm.Params{InboundReadLimit: 6, OutboundReadLimit: 9, PrivateData: []byte("answer")}
	for name, c := range map[string]struct {
		request, reply  mpa
		offered, agreed [2]int // inbound and outbound
	}{
		"revision 1":                  {mpa{revision: 1}, mpa{revision: 1}, [2]int{128, 128}, [2]int{6, 9}},
		"revision 1, reserved bits":   {mpa{revision: 1, flags: 0x3f}, mpa{revision: 1}, [2]int{128, 128}, [2]int{6, 9}},
		"revision 2 without limits":   {mpa{revision: 2}, mpa{revision: 2}, [2]int{128, 128}, [2]int{6, 9}},
		"the peer's limits are lower": {enhanced(2, 3), enhanced(3, 2), [2]int{3, 2}, [2]int{3, 2}},
		"our limits are lower":        {enhanced(1000, 20), enhanced(6, 9), [2]int{20, 128}, [2]int{6, 9}},
		"no Reads":                    {enhanced(0, 0), enhanced(0, 0), [2]int{0, 0}, [2]int{0, 0}},
		"ORD left to the programs":    {enhanced(2, unnegotiated), enhanced(unnegotiated, 2), [2]int{128, 2}, [2]int{6, 2}},
		"IRD left to the programs":    {enhanced(unnegotiated, 2), enhanced(2, unnegotiated), [2]int{2, 128}, [2]int{2, 9}},
	} {
		t.Run(name, func(t *testing.T) {
			s := openHost(t).newSide(t)
			p := s.hear(c.request.carrying("offer"))
			s.expectTerms(c.offered[0], c.offered[1], "offer")
			must(t, outcome(t, s.startAccept(terms)))
			equal(t, "the reply", p.getMPA(replyKey), c.reply.carrying("answer"))
			s.expectTerms(c.agreed[0], c.agreed[1], "offer")
			p.put(send(1, ""))
			must(t, s.Receive(nil, nil))
			s.expectReceive(nd.Success, 0)
		})
	}
}

func TestResponderSendsFirstAfterTheReadySignal(t *testing.T) {
	for name, c := range map[string]struct {
		request, reply mpa
		signal         segment
	}{
		"Write":             {enhanced(peerToPeer|1, readyByWrite|1), enhanced(peerToPeer|1, readyByWrite|1), write(target{7, 7}, "")},
		"Read":              {enhanced(peerToPeer|1, readyByRead|1), enhanced(peerToPeer|1, readyByRead|1), read(1, target{7, 7}, 0)},
		"Read, no limit":    {enhanced(peerToPeer, readyByRead), enhanced(peerToPeer|1, readyByRead), read(1, target{}, 0)},
		"either":            {enhanced(peerToPeer, readyByWrite|readyByRead), enhanced(peerToPeer, readyByWrite), write(target{}, "")},
		"none that we know": {enhanced(peerToPeer|readyBySend, 0), enhanced(peerToPeer, readyByWrite), write(target{}, "")},
	} {
		t.Run(name, func(t *testing.T) {
			s := openHost(t).newSide(t)
			must(t, s.Receive(nil, s.blank(8, localOnly).sges()))
			p := s.hear(c.request)
			accept := s.startAccept(usualTerms)
			equal(t, "the reply", p.getMPA(replyKey), c.reply)
			p.expectQuiet()
			wantError(t, accept.Err(), nd.Pending, "")

			p.put(c.signal)
			must(t, outcome(t, accept))
			if c.signal.op() == opReadRequest {
				p.expect(response(peerSink, ""))
			}
			must(t, s.Send(nil, s.holding("first", 0).sges(), 0))
			p.expect(send(1, "first"))
			p.put(send(1, "second"))
			s.expectReceive(nd.Success, len("second")) // the signal took no Receive
		})
	}
}

func TestResponderHoldsItsFirstMessageWithoutPeerToPeerMode(t *testing.T) {
	for name, request := range map[string]mpa{"revision 1": {revision: 1}, "revision 2": enhanced(1, 1)} {
		t.Run(name, func(t *testing.T) {
			s := openHost(t).newSide(t)
			must(t, s.Receive(nil, nil))
			p := s.hear(request)
			must(t, outcome(t, s.startAccept(usualTerms)))
			p.getMPA(replyKey)
			must(t, s.Send(nil, s.holding("held", 0).sges(), 0))

			first := send(1, "").frame(false)
			p.putBytes(first[:len(first)-1])
			s.drive() // which also shows that the Send has no result
			p.expectQuiet()
			p.putBytes(first[len(first)-1:])
			p.expect(send(1, "held"))
			s.expectRequests(nd.Success)
		})
	}
}

func TestResponderUsesCRCIfEitherSideAsks(t *testing.T) {
	for _, ours := range []bool{false, true} {
		for _, theirs := range []byte{0, flagCRC} {
			s := openHost(t, adapter.WithCRC(ours)).newSide(t)
			p := s.hear(enhanced(1, 1).flagged(theirs))
			must(t, outcome(t, s.startAccept(usualTerms)))
			p.crc = ours || theirs != 0
			equal(t, "the reply's CRC flag", p.getMPA(replyKey).flags&flagCRC != 0, p.crc)
			p.sync(1)
		}
	}
}

func TestResponderRefusesWhatItCannotSpeak(t *testing.T) {
	h := openHost(t)
	for name, c := range map[string]struct{ request, reply mpa }{
		"markers":             {enhanced(1, 1).flagged(flagMarkers), enhanced(0, 0)},
		"markers, revision 1": {mpa{revision: 1, flags: flagMarkers}, mpa{revision: 1}},
		"revision 0":          {mpa{}, mpa{revision: 2}},
		"revision 3":          {mpa{revision: 3}, mpa{revision: 2}},
	} {
		t.Run(name, func(t *testing.T) {
			p := dialPeer(t, h.address)
			p.putBytes(c.request.encode(requestKey))
			equal(t, "the reply", p.getMPA(replyKey), c.reply.flagged(flagReject))
			p.expectEnd()
		})
	}
	h.connect(t, false)
}

func TestResponderHangsUpOnStrangers(t *testing.T) {
	h := openHost(t)
	for name, greeting := range map[string]string{
		"another protocol":      "G",
		"a reply":               string(mpa{revision: 1}.encode(replyKey)),
		"too much private data": requestKey + "\x00\x01\x02\x01",
		"limits cut short":      requestKey + "\x10\x02\x00\x03abc",
	} {
		t.Run(name, func(t *testing.T) {
			p := dialPeer(t, h.address)
			p.putBytes([]byte(greeting))
			p.expectEnd()
		})
	}
	h.connect(t, false)
}

func TestRequestMayTrickleInWithAllThePrivateDataThatMPAAllows(t *testing.T) {
	s := openHost(t).newSide(t)
	p, data := dialPeer(t, s.host.address), noise(1, 508)
	for _, b := range enhanced(1, 2).carrying(data).encode(requestKey) {
		p.putBytes([]byte{b})
	}
	must(t, s.host.listener.GetConnectionRequest(patient(t), s.connector))
	s.expectTerms(2, 1, data)
}

func TestRejectCarriesItsData(t *testing.T) {
	// Intel's driver checks the mode and the ready signal before it looks at the flag that rejects.
	for request, reply := range map[mpa]mpa{
		{revision: 1}:                          {revision: 1},
		enhanced(0, 0):                         enhanced(0, 0),
		enhanced(peerToPeer|4, readyByWrite|4): enhanced(peerToPeer, readyByWrite),
		enhanced(peerToPeer|4, readyByRead|4):  enhanced(peerToPeer|1, readyByRead),
	} {
		s := openHost(t).newSide(t)
		p := s.hear(request)
		must(t, s.connector.Reject([]byte("busy")))
		equal(t, "the reply", p.getMPA(replyKey), reply.flagged(flagReject).carrying("busy"))
		p.expectEnd()
	}
}

func TestAcceptIsAbortedIfNoReadySignalComes(t *testing.T) {
	for phrase, farewell := range map[string][]segment{
		"gave up":                  nil,
		"no matching ready signal": {terminate(cause{2, 0, 7}, segment{})},
	} {
		s := openHost(t).newSide(t)
		p := s.hear(enhanced(peerToPeer|readyBySend, 0))
		accept := s.startAccept(usualTerms)
		p.getMPA(replyKey)
		p.put(farewell...)
		must(t, p.conn.CloseWrite())
		wantError(t, outcome(t, accept), nd.ConnectionAborted, phrase)
	}
}
