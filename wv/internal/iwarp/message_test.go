package iwarp_test

import (
	"testing"

	"github.com/netdirect-go/netdirect/nd"
)

var remote = target{0xa1b2c3d4, 0x7000_0000_1000}

func TestMessagesOfAnySizeAreWellFormed(t *testing.T) {
	withAndWithoutCRC(t, func(t *testing.T, crc bool) {
		s, p := connect(t, crc)
		for i, size := range []int{3, 4, 5, 6, 1023, 4099, 65535, 65536, 1<<20 + 1} {
			msn, data := uint32(i+1), noise(i, size)
			source := s.holding(data, readable)
			pieces := source.sges(1, size/2+1)

			must(t, s.Send(nil, pieces, 0))
			equal(t, "the Send", p.getMessage(), send(msn, data))
			must(t, s.Write(nil, pieces, remote.to, remote.token(), 0))
			equal(t, "the Write", p.getMessage(), write(remote, data))
			p.put(read(msn, source.target(), size))
			equal(t, "the response", p.getMessage(), response(peerSink, data))
			s.expectRequests(nd.Success, nd.Success)
		}
	})
}

func TestReadsKeepWithinTheAgreedLimit(t *testing.T) {
	s, p := connect(t, false)
	var sinks []target
	for i := range readLimit + 1 {
		must(t, s.Read(nil, nil, remote.to, remote.token(), 0))
		if i < readLimit {
			sinks = append(sinks, p.expectRead(uint32(i+1), remote, 0))
		}
	}
	p.sync(1)
	p.put(response(sinks[0], ""))
	p.expectRead(readLimit+1, remote, 0)
	s.expectRequests(nd.Success)
}

func TestSolicitedSendHasItsOwnOpcode(t *testing.T) {
	s, p := connect(t, false)
	must(t, s.Send(nil, nil, nd.OpSendAndSolicitEvent))
	p.expect(send(1, "").as(opSendSolicited))
}

func TestOnlySolicitedSendsRaiseTheEvent(t *testing.T) {
	for op, solicits := range map[byte]bool{opSend: false, opSendInvalidate: false, opSendSolicited: true, opSendSolicitedInvalidate: true} {
		s, p := connect(t, false)
		_, window := s.bind(s.blank(8, localOnly), 0, 8, nd.OpAllowWrite)
		must(t, s.Receive(nil, nil))
		event := start(t, func(ov *nd.Overlapped) error { return s.receives.NotifyAsync(nd.NotifySolicited, ov) })
		p.put(send(1, "").as(op).naming(window))
		p.sync(1)
		if solicits {
			must(t, outcome(t, event))
		} else {
			wantError(t, event.Err(), nd.Pending, "")
		}
		s.expectReceive(nd.Success, 0)
	}
}

func TestSendWithInvalidateShutsTheWindow(t *testing.T) {
	for _, op := range []byte{opSendInvalidate, opSendSolicitedInvalidate} {
		s, p := connect(t, false)
		m, message := s.blank(4, localOnly), s.blank(4, localOnly)
		_, window := s.bind(m, 0, 4, nd.OpAllowWrite)
		must(t, s.Receive(nil, message.sges()))
		invalidating := send(1, "do").as(op).naming(window)
		p.put(invalidating.unfinished(), write(window, "open"), invalidating.at(2), write(window, "shut"))
		s.expectReceive(nd.Success, 4)
		p.expectTerminate(cause{1, 1, 0}, write(window, "shut"))
		m.expect("open")
		message.expect("dodo")
	}
}

func TestWindowCanBeBoundAgainAfterThePeerInvalidatedIt(t *testing.T) {
	s, p := connect(t, false)
	m := s.blank(4, localOnly)
	window, first := s.bind(m, 0, 4, nd.OpAllowWrite)
	must(t, s.Receive(nil, nil))
	p.put(send(1, "").as(opSendInvalidate).naming(first))
	s.expectReceive(nd.Success, 0)
	must(t, s.Invalidate(nil, window, 0))
	must(t, s.Bind(nil, m.MemoryRegion, window, m.bytes, nd.OpAllowWrite))
	s.expectRequests(nd.Success, nd.Success)
	p.put(write(target{stagOf(window.GetRemoteToken()), first.to}, "anew"))
	p.sync(1)
	m.expect("anew")
}

func TestCRCFieldIsIgnoredUnlessAgreed(t *testing.T) {
	s, p := connect(t, false)
	must(t, s.Receive(nil, nil))
	frame := send(1, "").frame(false)
	frame[len(frame)-1] = 0x5a
	p.putBytes(frame)
	s.expectReceive(nd.Success, 0)
}

func TestSegmentsKeepWithinTheLimitOfMPA(t *testing.T) {
	const limit, size = 64768, 8 << 20 // TCP's segments take a while to reach their full size
	s, p := connect(t, false)
	m := s.blank(size, readable)
	must(t, s.Send(nil, m.sges(), 0))
	must(t, s.Write(nil, m.sges(), remote.to, remote.token(), 0))
	p.put(read(1, m.target(), size))
	for left := 3 * size; left > 0; {
		got := p.get()
		if length := int(be.Uint16(got.header())); length > limit {
			t.Fatalf("%v is %d bytes long, and RFC 5044 allows %d", got, length, limit)
		}
		left -= len(got.payload)
	}
}

func TestKeyAndOffsetOfAnEmptyResponseAreIgnored(t *testing.T) {
	s, p := connect(t, false)
	m := s.blank(4, localOnly)
	must(t, s.Read(nil, nil, remote.to, remote.token(), 0))
	must(t, s.Read(nil, m.sges(), remote.to, remote.token(), 0))
	p.expectRead(1, remote, 0)
	sink, empty := p.expectRead(2, remote, 4), response(target{7, 7}, "")
	p.put(empty, empty.unfinished(), response(sink, "text").unfinished(), empty)
	s.expectRequests(nd.Success, nd.Success)
	m.expect("text")
}
