package iwarp_test

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/netdirect-go/netdirect/nd"
)

// huge is more than the buffers of a TCP connection hold.
const huge = 48 << 20

func TestDeregisterStopsDataOnItsWayIn(t *testing.T) {
	data := noise(1, large)
	for name, c := range map[string]struct {
		begin func(*side, *peer, memory) segment
		cause cause
	}{
		"Send": {func(s *side, _ *peer, m memory) segment {
			must(s.t, s.Receive(nil, m.sges()))
			return send(1, data[:large/2])
		}, cause{1, 0, 0}},
		"response": {func(s *side, p *peer, m memory) segment {
			must(s.t, s.Read(nil, m.sges(), remote.to, remote.token(), 0))
			return response(p.expectRead(1, remote, large), data[:large/2])
		}, cause{0, 0, 0}},
	} {
		t.Run(name, func(t *testing.T) {
			s, p := connect(t, false)
			m := s.blank(large, writable)
			first := c.begin(s, p, m)
			const half = large / 2
			rest := first.at(half)
			if first.op() == opReadResponse {
				rest = response(target{first.stag, first.to}.plus(half), first.payload)
			}
			p.put(first.unfinished())
			must(t, s.WaitByte(patient(t), &m.bytes[half-1], data[half-1]))
			must(t, m.Deregister())
			p.put(rest)
			p.expectTerminate(c.cause, segment{})
			wantError(t, s.end(), nd.AccessViolation, "")
			m.expect(data[:half] + zeros(half))
		})
	}
}

func TestDeregisterStopsAWriteOnItsWayIn(t *testing.T) {
	s, p := connect(t, false)
	m := s.blank(2*large, writable)
	data, second := noise(1, large), m.target()
	second.to += large
	offender := write(second, data)
	frame := offender.frame(false)
	p.put(write(m.target(), data))
	p.putBytes(frame[:len(frame)/2])
	must(t, s.WaitByte(patient(t), &m.bytes[large-1], data[large-1]))
	must(t, m.Deregister())
	p.putBytes(frame[len(frame)/2:])
	p.expectTerminate(badToken[0], offender)
	wantError(t, s.end(), nd.AccessViolation, "")
	m.expect(data + zeros(large))
}

func TestDeregisterStopsDataOnItsWayOut(t *testing.T) {
	for name, begin := range map[string]func(*side, *peer, memory){
		"Send":     func(s *side, _ *peer, m memory) { must(s.t, s.Send(nil, m.sges(), 0)) },
		"Write":    func(s *side, _ *peer, m memory) { must(s.t, s.Write(nil, m.sges(), remote.to, remote.token(), 0)) },
		"response": func(_ *side, p *peer, m memory) { p.put(read(1, m.target(), huge)) },
	} {
		t.Run(name, func(t *testing.T) {
			withAndWithoutCRC(t, func(t *testing.T, crc bool) {
				s, p := connect(t, crc)
				m := s.blank(huge, readable)
				begin(s, p, m)
				p.get()
				must(t, m.Deregister())
				for i := 0; i < huge; i += 512 {
					m.bytes[i] = 's'
				}
				expectNoSecret(p)
				wantError(t, s.end(), nd.AccessViolation, "")
				if name != "response" {
					s.expectRequests(nd.AccessViolation)
				}
			})
		})
	}
}

// expectNoSecret expects a message of zeros that breaks off, with a Terminate or
// in a frame whose rest was in the memory that is gone.
func expectNoSecret(p *peer) {
	p.t.Helper()
	for {
		s, err := readSegment(p.conn, p.crc)
		if errors.Is(err, io.ErrUnexpectedEOF) || err == nil && s.op() == opTerminate {
			p.expectEnd()
			return
		}
		must(p.t, err)
		if s.isLast() || strings.Contains(s.payload, "s") {
			p.t.Fatalf("the memory was read after Deregister: %v", s)
		}
	}
}
