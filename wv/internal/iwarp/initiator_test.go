package iwarp_test

import (
	"context"
	"net/netip"
	"slices"
	"testing"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/nd"
)

var (
	usualRequest = enhanced(peerToPeer|readLimit, readyByWrite|readyByRead|readLimit)
	writeSignal  = write(target{stag: 1}, "")
)

// call starts a Connect, and returns a peer that has read the request.
func call(t *testing.T, terms cm.Params, options ...adapter.Option) (*side, *peer, mpa, *nd.Overlapped) {
	t.Helper()
	s, d := openHost(t, options...).newSide(t), openDoor(t)
	connect := s.startConnect(d, terms)
	p := d.answer(t)
	return s, p, p.getMPA(requestKey), connect
}

func TestInitiatorNegotiates(t *testing.T) {
	terms := cm.Params{InboundReadLimit: 6, OutboundReadLimit: 9, PrivateData: []byte("offer")}
	for name, c := range map[string]struct {
		reply             mpa
		inbound, outbound int
	}{
		"lower limits":           {enhanced(peerToPeer|2, readyByWrite|3), 3, 2},
		"a higher IRD":           {enhanced(peerToPeer|100, readyByWrite|6), 6, 9},
		"limits left open":       {enhanced(unnegotiated, unnegotiated), 6, 9},
		"no peer-to-peer mode":   {enhanced(1, 1), 1, 1},
		"revision 2, no limits":  {mpa{revision: 2}, 6, 9},
		"a reply in revision 1":  {mpa{revision: 1}, 6, 9},
		"both signals are taken": {enhanced(peerToPeer|1, readyByWrite|readyByRead|1), 1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			s, p, request, connect := call(t, terms)
			equal(t, "the request", request, enhanced(peerToPeer|6, readyByWrite|readyByRead|9).carrying("offer"))
			p.putBytes(c.reply.carrying("answer").encode(replyKey))
			must(t, outcome(t, connect))
			s.expectTerms(c.inbound, c.outbound, "answer")
			p.expectQuiet()
			must(t, s.connector.CompleteConnect(patient(t)))
			p.expectSignal()
			must(t, s.Send(nil, nil, 0))
			p.expect(send(1, ""))
		})
	}
}

func TestInitiatorSignalsByReadIfAsked(t *testing.T) {
	s, p, _, connect := call(t, usualTerms)
	p.putBytes(enhanced(peerToPeer|1, readyByRead|1).encode(replyKey))
	must(t, outcome(t, connect))
	must(t, s.connector.CompleteConnect(patient(t)))
	signal := p.expectRead(1, target{stag: 1}, 0)
	p.expectSignal() // a repeat is a Write, and leaves the Read unanswered

	sink := s.blank(4, localOnly)
	must(t, s.Read("the program's", sink.sges(), 8, target{stag: 9}.token(), 0))
	p.expectQuiet() // the signal counts against the limit of 1
	p.put(response(signal, ""))
	p.put(response(p.expectRead(2, target{9, 8}, 4), "data"))
	equal(t, "the first result", s.next(s.requests), nd.Result{RequestType: nd.RequestTypeRead, RequestContext: "the program's"})
	sink.expect("data")
}

// Chelsio's driver answers so, whatever was offered.
func TestInitiatorSignalsByReadThoughItMayNotRead(t *testing.T) {
	s, p, _, connect := call(t, cm.Params{})
	p.putBytes(enhanced(peerToPeer|1, readyByRead).encode(replyKey))
	must(t, outcome(t, connect))
	s.expectTerms(0, 0, "")
	must(t, s.connector.CompleteConnect(patient(t)))
	p.skipsSignals = true
	p.put(response(p.expectRead(1, target{stag: 1}, 0), ""))

	must(t, s.Send(nil, nil, 0))
	p.expect(send(1, ""))
	s.expectRequests(nd.Success)
	wantError(t, s.Read(nil, nil, 0, target{stag: 9}.token(), 0), nd.InvalidDeviceRequest, "limit")
}

func TestInitiatorFallsBackToRevision1(t *testing.T) {
	for name, linger := range map[string]int{"after a close": -1, "after a reset": 0} {
		t.Run(name, func(t *testing.T) {
			s, d := openHost(t, adapter.WithCRC(true)).newSide(t), openDoor(t)
			connect := s.startConnect(d, cm.Params{InboundReadLimit: 2, OutboundReadLimit: 3, PrivateData: []byte("offer")})
			p := d.answer(t)
			equal(t, "the first revision", p.getMPA(requestKey).revision, 2)
			must(t, p.conn.SetLinger(linger))
			must(t, p.conn.Close())

			p = d.answer(t)
			equal(t, "the second request", p.getMPA(requestKey), mpa{revision: 1, flags: flagCRC, data: "offer"})
			p.putBytes(mpa{revision: 1, data: "answer"}.encode(replyKey))
			must(t, outcome(t, connect))
			s.expectTerms(2, 3, "answer")
			must(t, s.connector.CompleteConnect(patient(t)))
			p.crc = true
			p.expectSignal()
		})
	}
}

func TestInitiatorFallsBackOnlyOnce(t *testing.T) {
	s, d := openHost(t).newSide(t), openDoor(t)
	connect := s.startConnect(d, usualTerms)
	for range 2 {
		must(t, d.answer(t).conn.Close())
	}
	wantError(t, outcome(t, connect), nd.ConnectionRefused, "without an MPA reply")
}

func TestInitiatorUsesCRCIfEitherSideAsks(t *testing.T) {
	for _, ours := range []bool{false, true} {
		for _, theirs := range []byte{0, flagCRC} {
			s, p, request, connect := call(t, usualTerms, adapter.WithCRC(ours))
			equal(t, "the request's CRC flag", request.flags&flagCRC != 0, ours)
			p.putBytes(enhanced(1, 1).flagged(theirs).encode(replyKey))
			must(t, outcome(t, connect))
			must(t, s.connector.CompleteConnect(patient(t)))
			p.crc = ours || theirs != 0
			p.expectSignal()
			p.sync(1)
		}
	}
}

func TestInitiatorRefusesUnfitReplies(t *testing.T) {
	noReads := cm.Params{InboundReadLimit: readLimit}
	for _, c := range []struct {
		phrase    string
		reply     []byte
		terminate cause
	}{
		{phrase: "markers", reply: enhanced(1, 1).flagged(flagMarkers).encode(replyKey)},
		{phrase: "revision 3", reply: mpa{revision: 3}.encode(replyKey)},
		{phrase: "does not speak iWARP", reply: []byte("SSH")},
		{phrase: "does not speak iWARP", reply: usualRequest.encode(requestKey)},
		{phrase: "513 bytes", reply: mpa{revision: 1, data: zeros(513)}.encode(replyKey)},
		{phrase: "rejected", reply: []byte(replyKey + "\x30\x02\x00\x00")}, // as siw does, without the limits
		{"insufficient inbound", enhanced(0, readLimit+1).encode(replyKey), cause{2, 0, 6}},
		{"no matching ready signal", enhanced(peerToPeer|readyBySend, 0).encode(replyKey), cause{2, 0, 7}},
	} {
		t.Run(c.phrase, func(t *testing.T) {
			_, p, request, connect := call(t, noReads)
			equal(t, "the request", request, enhanced(peerToPeer|readLimit, readyByWrite|readyByRead))
			p.putBytes(c.reply)
			wantError(t, outcome(t, connect), nd.ConnectionRefused, c.phrase)
			if c.terminate != (cause{}) {
				p.expect(terminate(c.terminate, segment{}))
			}
			p.expectEnd()
		})
	}
}

func TestInitiatorReadsTheDataOfAReject(t *testing.T) {
	for _, reply := range []mpa{{revision: 1}, enhanced(0, 0)} {
		s, p, _, connect := call(t, usualTerms)
		p.putBytes(reply.flagged(flagReject).carrying("busy").encode(replyKey))
		wantError(t, outcome(t, connect), nd.ConnectionRefused, "rejected")
		s.expectPrivateData("busy")
	}
}

func TestConnectToASilentResponderEndsWithItsContext(t *testing.T) {
	s, d := openHost(t).newSide(t), openDoor(t)
	ctx, cancel := context.WithCancel(patient(t))
	defer cancel()
	result := make(chan error, 1)
	go func() { result <- s.connector.Connect(ctx, s.QueuePair, d.address(), usualTerms) }()
	p := d.answer(t)
	equal(t, "the request", p.getMPA(requestKey), usualRequest)
	cancel()
	wantError(t, <-result, nd.Canceled, "")
	p.expectEnd()
}

func TestCRCIsAskedForByDefaultOnlyOffLoopback(t *testing.T) {
	t.Setenv("ND_CRC", "")
	addresses, err := adapter.QueryAddressList(0)
	must(t, err)
	other := slices.IndexFunc(addresses, func(a netip.Addr) bool { return a.Is4() && !a.IsLoopback() })
	if other < 0 {
		testenv.Skip(t, "network")
	}
	for address, want := range map[netip.Addr]byte{loopback: 0, addresses[other]: flagCRC} {
		a, err := adapter.Open(address, adapter.WithProvider("iwarp"))
		must(t, err)
		t.Cleanup(func() { must(t, a.Close()) })
		d := openDoor(t) // on loopback, whatever the source
		(&host{Adapter: a}).newSide(t).startConnect(d, usualTerms)
		equal(t, "the request from "+address.String(), d.answer(t).getMPA(requestKey), usualRequest.flagged(want))
	}
}
