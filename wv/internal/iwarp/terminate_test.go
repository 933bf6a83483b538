package iwarp_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/nd"
)

func changed(s segment, change func(*segment)) segment {
	change(&s)
	return s
}

func TestProtocolViolationsAreTerminated(t *testing.T) {
	emptyRead, emptyWrite, add := read(1, target{}, 0), write(target{}, ""), atomicRequest(1, 1, target{}, fetchAdd(1))
	for name, c := range map[string]struct {
		offender segment
		cause    cause
	}{
		"RDMAP version":             {changed(send(1, ""), func(s *segment) { s.rdmap ^= 0xc0 }), cause{0, 2, 5}},
		"unknown opcode":            {send(1, "").as(12), cause{0, 2, 6}},
		"tagged Send":               {emptyWrite.as(opSend), cause{0, 2, 6}},
		"untagged Write":            {send(1, "").as(opWrite), cause{0, 2, 6}},
		"DDP version, tagged":       {changed(emptyWrite, func(s *segment) { s.ddp ^= 3 }), cause{1, 1, 4}},
		"DDP version, untagged":     {changed(send(1, ""), func(s *segment) { s.ddp ^= 3 }), cause{1, 2, 6}},
		"unknown queue":             {untagged(opSend, 3, 1, ""), cause{1, 2, 1}},
		"Read on the Send queue":    {changed(emptyRead, func(s *segment) { s.queue = 0 }), cause{1, 2, 1}},
		"Send out of turn":          {send(2, ""), cause{1, 2, 3}},
		"Read out of turn":          {read(0, target{}, 0), cause{1, 2, 3}},
		"Send with a gap":           {send(1, "x").at(1), cause{1, 2, 4}},
		"Read with an offset":       {emptyRead.at(4), cause{1, 2, 4}},
		"Read with a payload":       {changed(emptyRead, func(s *segment) { s.payload += "more" }), cause{1, 2, 5}},
		"Read that is not finished": {emptyRead.unfinished(), cause{1, 2, 5}},

		"immediate data out of turn":  {immediate(2, 0), cause{1, 2, 3}},
		"short immediate data":        {send(1, "four").as(opImmediate), cause{0, 2, 7}},
		"long immediate data":         {send(1, "nine bytes").as(opImmediate), cause{1, 2, 5}},
		"tagged immediate data":       {emptyWrite.as(opImmediate), cause{0, 2, 6}},
		"atomic on the Send queue":    {changed(add, func(s *segment) { s.queue = 0 }), cause{1, 2, 1}},
		"atomic out of turn":          {changed(add, func(s *segment) { s.msn = 2 }), cause{1, 2, 3}},
		"atomic with an offset":       {add.at(4), cause{1, 2, 4}},
		"atomic that is not finished": {add.unfinished(), cause{1, 2, 5}},
		"short atomic":                {changed(add, func(s *segment) { s.payload = s.payload[:51] }), cause{0, 2, 7}},
		"unknown atomic":              {atomicRequest(1, 1, target{}, atomicOp{code: 1}), cause{0, 2, 6}},
		"response to no atomic":       {atomicResponse(1, 1, 0), cause{0, 2, 6}},
	} {
		t.Run(name, func(t *testing.T) {
			withAndWithoutCRC(t, func(t *testing.T, crc bool) {
				s, p := connect(t, crc)
				must(t, s.Receive(nil, s.blank(8, localOnly).sges()))
				p.put(c.offender, send(1, "too late"))
				p.expectTerminate(c.cause, c.offender)
				wantError(t, s.end(), nd.DataError, c.cause.String())
				s.expectReceive(nd.Canceled, 0)
			})
		})
	}
}

func (c cause) String() string {
	return fmt.Sprintf("layer %d, type %d, code %d", c.layer, c.kind, c.code)
}

func TestFrameShorterThanItsHeaderIsTerminated(t *testing.T) {
	for _, whole := range []segment{write(target{}, ""), send(1, ""), read(1, target{}, 0)} {
		body := append(whole.header(), whole.payload...)
		for _, length := range []int{0, 1, len(body) - 3} {
			s, p := connect(t, true)
			p.putBytes(seal(append(be.AppendUint16(nil, uint16(length)), body[2:2+length]...), true))
			p.expectTerminate(cause{0, 2, 7}, segment{})
			wantError(t, s.end(), nd.DataError, "")
		}
	}
}

func TestSendWithoutAFitReceiveIsTerminated(t *testing.T) {
	message := send(1, "12345")
	for _, strict := range []bool{true, false} {
		t.Run(fmt.Sprint("none, strict ", strict), func(t *testing.T) {
			t.Parallel()
			s, p := connect(t, false, adapter.WithStrict(strict))
			p.put(message)
			p.expectTerminate(cause{1, 2, 2}, message)
			err := s.end()
			wantError(t, err, nd.IOTimeout, "no Receive")
			wantError(t, err, nd.IOTimeout, "; post Receives earlier (")
		})
	}
	t.Run("too short", func(t *testing.T) {
		s, p := connect(t, false)
		m := s.blank(8, localOnly)
		must(t, s.Receive(nil, m.sges(4)[:1]))
		p.put(message)
		p.expectTerminate(cause{1, 2, 5}, message)
		s.expectReceive(nd.DataOverrun, 0)
		m.expect(zeros(8))
	})
	t.Run("deregistered", func(t *testing.T) {
		s, p := connect(t, false)
		m := s.blank(8, localOnly)
		must(t, s.Receive(nil, m.sges()))
		must(t, m.Deregister())
		p.put(message)
		p.expectTerminate(cause{1, 0, 0}, segment{})
		s.expectReceive(nd.AccessViolation, 0)
		m.expect(zeros(8))
	})
}

func TestLocalFailureIsTerminatedAsCatastrophic(t *testing.T) {
	s, p := connect(t, true)
	must(t, s.Send(nil, []nd.SGE{{Buffer: make([]byte, 8)}}, 0))
	p.expectTerminate(cause{0, 0, 0}, segment{})
	s.expectRequests(nd.AccessViolation)
}

func TestEveryTerminateIsDecoded(t *testing.T) {
	h := openHost(t)
	for _, c := range []struct {
		cause  cause
		status nd.Status
		phrase string
	}{
		{cause{0, 0, 0}, nd.ConnectionAborted, "local catastrophic"},
		{cause{0, 1, 0}, nd.AccessViolation, "invalid STag"},
		{cause{0, 1, 1}, nd.AccessViolation, "bounds"},
		{cause{0, 1, 2}, nd.AccessViolation, "rights"},
		{cause{0, 1, 3}, nd.AccessViolation, "not associated"},
		{cause{0, 1, 4}, nd.AccessViolation, "wrap"},
		{cause{0, 1, 9}, nd.AccessViolation, "cannot be invalidated"},
		{cause{0, 1, 255}, nd.RemoteError, "unlisted"},
		{cause{0, 2, 5}, nd.DataError, "RDMAP version"},
		{cause{0, 2, 6}, nd.DataError, "opcode"},
		{cause{0, 2, 7}, nd.DataError, "on the stream"},
		{cause{0, 2, 8}, nd.ConnectionAborted, "global"},
		{cause{0, 2, 9}, nd.AccessViolation, "cannot be invalidated"},
		{cause{1, 0, 0}, nd.DataError, "DDP local catastrophic"},
		{cause{1, 1, 0}, nd.AccessViolation, "invalid STag"},
		{cause{1, 1, 1}, nd.AccessViolation, "bounds"},
		{cause{1, 1, 2}, nd.AccessViolation, "not associated"},
		{cause{1, 1, 3}, nd.AccessViolation, "wrap"},
		{cause{1, 1, 4}, nd.DataError, "DDP version"},
		{cause{1, 2, 1}, nd.DataError, "queue number"},
		{cause{1, 2, 2}, nd.IOTimeout, "no Receive"},
		{cause{1, 2, 3}, nd.DataError, "out of range"},
		{cause{1, 2, 4}, nd.DataError, "offset"},
		{cause{1, 2, 5}, nd.DataError, "too long"},
		{cause{1, 2, 6}, nd.DataError, "DDP version"},
		{cause{2, 0, 2}, nd.DataError, "CRC"},
		{cause{2, 0, 3}, nd.DataError, "marker"},
		{cause{2, 0, 4}, nd.DataError, "request or reply"},
		{cause{2, 0, 5}, nd.ConnectionAborted, "MPA local catastrophic"},
		{cause{2, 0, 6}, nd.DataError, "insufficient"},
		{cause{2, 0, 7}, nd.DataError, "ready signal"},
		{cause{9, 8, 7}, nd.RemoteError, "unlisted"},
	} {
		t.Run(c.cause.String(), func(t *testing.T) {
			s, p := h.connect(t, true)
			p.put(terminate(c.cause, segment{}))
			wantError(t, s.end(), c.status, c.phrase)
			wantError(t, s.Err(), c.status, c.cause.String())
			p.expectEnd() // a Terminate gets no answer
		})
	}
}

func TestTerminateCutShortStillEndsTheConnection(t *testing.T) {
	h, whole := openHost(t), terminate(cause{0, 1, 1}, read(1, remote, 8))
	for size := range len(whole.payload) {
		s, p := h.connect(t, false)
		p.put(changed(whole, func(s *segment) { s.payload = s.payload[:size] }))
		if size < 4 {
			wantError(t, s.end(), nd.DataError, "no code")
		} else {
			wantError(t, s.end(), nd.AccessViolation, "bounds")
		}
	}
}

// asSiw returns the Terminate as Linux's siw lays it out on a little-endian host.
func asSiw(c cause, offender segment) segment {
	return changed(terminate(c, offender), func(s *segment) {
		flags := map[byte]byte{0xc0: 0x03, 0xe0: 0x07}[s.payload[2]]
		s.payload = string([]byte{c.kind<<4 | c.layer, c.code, flags}) + s.payload[3:]
	})
}

func TestTerminateBlamesTheReadThatItQuotes(t *testing.T) {
	for name, refuse := range map[string]func(segment) segment{
		"as in the RFC": func(read segment) segment { return terminate(cause{0, 1, 0}, read) },
		"as by siw": func(read segment) segment {
			read.msn = 8 // it quotes the size there
			return asSiw(cause{0, 1, 0}, read)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, p := connect(t, false)
			var requests []segment
			for range 4 {
				must(t, s.Read(nil, s.blank(8, localOnly).sges(), remote.to, remote.token(), 0))
				requests = append(requests, p.get())
			}
			p.put(response(requests[0].sink(), zeros(8)), refuse(requests[2]))
			s.expectRequests(nd.Success, nd.Canceled, nd.AccessViolation, nd.Canceled)
			wantError(t, s.Err(), nd.AccessViolation, "layer 0, type 1, code 0")
		})
	}
}

func TestTerminatesOfSiwAreDecoded(t *testing.T) {
	for c, offender := range map[cause]segment{{1, 2, 2}: send(1, ""), {1, 1, 1}: write(remote, ""), {0, 1, 2}: send(1, ""), {2, 0, 2}: {}} {
		s, p := connect(t, false)
		p.put(asSiw(c, offender))
		if err := s.end(); !strings.Contains(err.Error(), c.String()) {
			t.Errorf("got %v, want %v", err, c)
		}
	}
}
