package iwarp_test

import (
	"encoding/binary"
	"testing"

	"github.com/netdirect-go/netdirect/nd"
)

var remoteWord = target{0x0a0b0c0d, 0x1122_3344_5566_7788}

func hostOrder(value uint64) string { return string(binary.NativeEndian.AppendUint64(nil, value)) }

func (s *side) word(value uint64, flags nd.MRFlags) memory {
	return s.holding(hostOrder(value), flags)
}

// postExtensions has the provider send each message of RFC 7306 but the response.
func postExtensions(t *testing.T, s *side, p *peer) {
	old, text := s.blank(24, localOnly), s.holding("text", 0)
	sges := old.sges(8, 16)
	must(t, s.FetchAndAdd(nil, sges[:1], remoteWord.to, remoteWord.token(), 0x0102030405060708, 0))
	must(t, s.Read(nil, sges[1:2], remote.to, remote.token(), 0))
	must(t, s.CompareAndSwap(nil, sges[2:], remoteWord.to, remoteWord.token(), 11, 12, 0))
	p.expect(atomicRequest(1, 1, remoteWord, fetchAdd(0x0102030405060708)))
	sink := p.expectRead(2, remote, 8)
	p.expect(atomicRequest(3, 3, remoteWord, cmpSwap(11, 12)))
	p.put(atomicResponse(1, 1, 0xa1a2a3a4a5a6a7a8))
	p.put(response(sink, "the Read"))
	p.put(atomicResponse(2, 3, 11))
	s.expectRequests(nd.Success, nd.Success, nd.Success)
	old.expect(hostOrder(0xa1a2a3a4a5a6a7a8) + "the Read" + hostOrder(11))

	must(t, s.WriteWithImmediate(nil, text.sges(), remote.to, remote.token(), 0x01020304, 0))
	must(t, s.Send(nil, nil, 0))
	must(t, s.WriteWithImmediate(nil, nil, remote.to, remote.token(), 5, nd.OpSendAndSolicitEvent))
	for _, want := range []segment{
		write(remote, "text"), immediate(1, 0x01020304_00000000), send(2, ""), write(remote, ""), immediate(3, 5<<32).as(opImmediateSolicited),
	} {
		p.expect(want)
	}
	s.expectRequests(nd.Success, nd.Success, nd.Success)
}

func TestAtomicsAndImmediateDataAreSentAsRFC7306HasThem(t *testing.T) {
	withAndWithoutCRC(t, func(t *testing.T, crc bool) {
		s, p := connect(t, crc)
		postExtensions(t, s, p)
	})
}

func TestAPeersAtomicsHonourTheirMasks(t *testing.T) {
	const before = 0x80ff_00ff_ffff_ffff
	s, p := connect(t, true)
	for i, c := range []struct {
		op    atomicOp
		after uint64
	}{
		{fetchAdd(1), 0x80ff_0100_0000_0000},
		{atomicOp{0, 0x8001_0001_0000_0001, 1<<63 | 1<<55 | 1<<31, 0, allBits}, 0x0000_0100_0000_0000},
		{atomicOp{0, 0x0f, allBits, 0, allBits}, before ^ 0x0f},
		{cmpSwap(before, 7), 7},
		{cmpSwap(before-1, 7), before},
		{atomicOp{2, 0x1234, 0xff00, 0x80 << 56, 0xff << 56}, 0x80ff_00ff_ffff_12ff},
		{atomicOp{2, 0x1234, 0xff00, 0x81 << 56, 0xff << 56}, before},
		{atomicOp{0xfffffff0 | 2, 7, allBits, 0, 0}, 7}, // reserved bits are ignored
	} {
		word, number := s.word(before, nd.MRAllowRemoteAtomic), uint32(i+1)
		p.put(atomicRequest(2*number-1, 1000-number, word.target(), c.op))
		p.expect(atomicResponse(number, 1000-number, before))
		word.expect(hostOrder(c.after))
		p.sync(2 * number) // Reads and atomics are numbered together
	}
}

func TestImmediateDataTellsTheLengthOfTheWriteBeforeIt(t *testing.T) {
	s, p := connect(t, false)
	m := s.blank(8, writable)
	p.put(write(m.target(), "earlier"), write(m.target(), "two").unfinished(), write(m.target().plus(3), "ps"))
	p.put(immediate(1, 0xfffffffe_deadbeef), immediate(2, 1<<32))
	for _, want := range []nd.Result{{Immediate: 0xfffffffe, BytesTransferred: 5}, {Immediate: 1}} {
		must(t, s.Receive(nil, nil))
		want.RequestType = nd.RequestTypeReceiveImmediate
		equal(t, "the result", s.next(s.receives), want)
	}
	m.expect("twopser\x00")
}

func TestImmediateDataWithinASendIsTerminated(t *testing.T) {
	s, p := connect(t, false)
	must(t, s.Receive(nil, s.blank(8, localOnly).sges()))
	p.put(send(1, "half").unfinished(), immediate(1, 0))
	p.expectTerminate(cause{0, 2, 7}, immediate(1, 0))
	s.expectReceive(nd.Canceled, 0)
}

func TestBadAtomicOfThePeersIsTerminated(t *testing.T) {
	for name, c := range map[string]struct {
		rights nd.MRFlags
		offset int
		cause  cause
		status nd.Status
	}{
		"not aligned":   {nd.MRAllowRemoteAtomic, 4, cause{0, 2, 7}, nd.DataError},
		"no right":      {readable | writable, 0, cause{0, 1, 2}, nd.AccessViolation},
		"out of bounds": {nd.MRAllowRemoteAtomic, 16, cause{0, 1, 1}, nd.AccessViolation},
	} {
		t.Run(name, func(t *testing.T) {
			s, p := connect(t, false)
			m := s.blank(16, c.rights)
			request := atomicRequest(1, 9, m.target().plus(c.offset), fetchAdd(1))
			p.put(request)
			p.expectTerminate(c.cause, request)
			wantError(t, s.end(), c.status, "FetchAndAdd")
			m.expect(zeros(16))
		})
	}
}

func TestResponseThatDoesNotFitTheAtomicChangesNothing(t *testing.T) {
	for name, c := range map[string]struct {
		answer segment
		cause  cause
	}{
		"another identifier": {atomicResponse(1, 2, allBits), cause{0, 2, 7}},
		"out of turn":        {atomicResponse(2, 1, allBits), cause{1, 2, 3}},
		"that of a Read":     {response(target{0x80000101, 0}, "8 bytes!"), cause{0, 2, 6}},
	} {
		t.Run(name, func(t *testing.T) {
			s, p := connect(t, false)
			old := s.blank(8, localOnly)
			must(t, s.FetchAndAdd(nil, old.sges(), remoteWord.to, remoteWord.token(), 1, 0))
			p.get()
			p.put(c.answer)
			p.expectTerminate(c.cause, c.answer)
			wantError(t, s.end(), nd.DataError, "")
			s.expectRequests(nd.Canceled)
			old.expect(zeros(8))
		})
	}
}
