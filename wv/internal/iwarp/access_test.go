package iwarp_test

import (
	"testing"

	"github.com/netdirect-go/netdirect/nd"
)

const bothWays = nd.OpAllowRead | nd.OpAllowWrite

// The causes for a Write and for a Read.
var (
	badToken    = [2]cause{{1, 1, 0}, {0, 1, 0}}
	outOfBounds = [2]cause{{1, 1, 1}, {0, 1, 1}}
	noRights    = [2]cause{{0, 1, 2}, {0, 1, 2}}
	wrongPair   = [2]cause{{1, 1, 2}, {0, 1, 3}}
	wraps       = [2]cause{{1, 1, 3}, {0, 1, 4}}
)

// Each case grants something of an arena of 3*size bytes, and returns where the
// peer then tries to reach size bytes.
var trespasses = map[string]struct {
	causes [2]cause
	aim    func(s *side, arena []byte, size int, isRead bool) target
}{
	"token 0": {badToken, func(s *side, arena []byte, _ int, _ bool) target {
		return target{0, s.register(arena, readable|writable).target().to}
	}},
	"a token of another adapter": {badToken, func(s *side, arena []byte, _ int, _ bool) target {
		return openHost(s.t).newSide(s.t).register(arena, readable|writable).target()
	}},
	"a token from before the region was registered again": {badToken, func(s *side, arena []byte, _ int, _ bool) target {
		m := s.register(arena, readable|writable)
		stale := m.target()
		must(s.t, m.Deregister())
		must(s.t, m.Register(arena, readable|writable))
		return stale
	}},
	"a token from before the window was bound again": {badToken, func(s *side, arena []byte, size int, _ bool) target {
		m := s.register(arena, localOnly)
		window, stale := s.bind(m, 0, size, bothWays)
		must(s.t, s.Invalidate(nil, window, 0))
		must(s.t, s.Bind(nil, m.MemoryRegion, window, arena, bothWays))
		s.expectRequests(nd.Success, nd.Success)
		return stale
	}},
	"a closed window": {badToken, func(s *side, arena []byte, size int, _ bool) target {
		window, stale := s.bind(s.register(arena, localOnly), 0, size, bothWays)
		must(s.t, window.Close())
		return stale
	}},
	"a window of another queue pair": {wrongPair, func(s *side, arena []byte, size int, _ bool) target {
		other, _ := s.host.connect(s.t, false)
		_, window := other.bind(other.register(arena, localOnly), 0, size, bothWays)
		return window
	}},
	"a local region": {noRights, func(s *side, arena []byte, _ int, _ bool) target {
		return s.register(arena, localOnly|nd.MRRDMAReadSink).target()
	}},
	"a region with the other right": {noRights, func(s *side, arena []byte, _ int, isRead bool) target {
		return s.register(arena, map[bool]nd.MRFlags{true: writable, false: readable}[isRead]).target()
	}},
	"a window with the other right": {noRights, func(s *side, arena []byte, size int, isRead bool) target {
		_, window := s.bind(s.register(arena, readable|writable), 0, size, map[bool]nd.OpFlags{true: nd.OpAllowWrite, false: nd.OpAllowRead}[isRead])
		return window
	}},
	"one byte before a region": {outOfBounds, func(s *side, arena []byte, size int, _ bool) target {
		return s.register(arena[size:2*size], readable|writable).target().plus(-1)
	}},
	"one byte after a region": {outOfBounds, func(s *side, arena []byte, size int, _ bool) target {
		return s.register(arena[size:2*size], readable|writable).target().plus(1)
	}},
	"4 GiB after a region": {outOfBounds, func(s *side, arena []byte, _ int, _ bool) target {
		return s.register(arena, readable|writable).target().plus(1 << 32)
	}},
	"one byte before a window": {outOfBounds, func(s *side, arena []byte, size int, _ bool) target {
		_, window := s.bind(s.register(arena, readable|writable), size, 2*size, bothWays)
		return window.plus(-1)
	}},
	"one byte after a window": {outOfBounds, func(s *side, arena []byte, size int, _ bool) target {
		_, window := s.bind(s.register(arena, readable|writable), size, 2*size, bothWays)
		return window.plus(1)
	}},
	"the end of the address space": {wraps, func(s *side, arena []byte, _ int, _ bool) target {
		return target{s.register(arena, readable|writable).target().stag, 1<<64 - 2}
	}},
}

func TestPeerGetsOnlyWhatItWasGranted(t *testing.T) {
	for name, c := range trespasses {
		for kind, size := range map[string]int{"small Write": 16, "large Write": large, "Read": 16} {
			t.Run(name+"/"+kind, func(t *testing.T) {
				s, p := connect(t, false)
				arena, isRead := make([]byte, 3*size), kind == "Read"
				at := c.aim(s, arena, size, isRead)
				offender, want := write(at, noise(1, size)), c.causes[0]
				if isRead {
					offender, want = read(1, at, size), c.causes[1]
				}
				p.put(offender)
				p.expectTerminate(want, offender)
				wantError(t, s.end(), nd.AccessViolation, "the peer's")
				sameText(t, "the arena", string(arena), zeros(len(arena)))
			})
		}
	}
}

func TestGrantReachesItsFirstAndLastByte(t *testing.T) {
	s, p := connect(t, false)
	m := s.blank(8, localOnly)
	_, window := s.bind(m, 2, 6, bothWays)
	p.put(write(window, "a"), write(window.plus(3), "z"), read(1, window, 4))
	p.expect(response(peerSink, "a\x00\x00z"))
	m.expect("\x00\x00a\x00\x00z\x00\x00")
}

func TestPeerInvalidatesOnlyWindowsOfItsOwnConnection(t *testing.T) {
	h := openHost(t)
	owner, ownersPeer := h.connect(t, false)
	m := owner.blank(2, writable)
	_, window := owner.bind(m, 1, 2, bothWays)
	for _, victim := range []target{m.target(), window, {}} {
		s, p := h.connect(t, false)
		must(t, s.Receive(nil, nil))
		offender := send(1, "").as(opSendInvalidate).naming(victim)
		p.put(offender)
		p.expectTerminate(cause{0, 1, 9}, offender)
		s.expectReceive(nd.Canceled, 0)
	}
	ownersPeer.put(write(m.target(), "o"), write(window, "k"))
	ownersPeer.sync(1)
	m.expect("ok")
}

// Each bound is more than ten standard deviations from what chance gives.
func TestTokensFollowNoPatternAndDoNotComeBack(t *testing.T) {
	const count = 20_000
	m := openHost(t).newSide(t).blank(1, writable)
	seen, steps, previous := map[uint32]bool{}, map[uint32]bool{}, uint32(0)
	var flips [32]int
	for range count {
		must(t, m.Deregister())
		must(t, m.Register(m.bytes, writable))
		stag := m.target().stag
		for bit := range flips {
			flips[bit] += int((stag ^ previous) >> bit & 1)
		}
		seen[stag], steps[stag-previous], previous = true, true, stag
	}
	equal(t, "distinct tokens", len(seen), count)
	if len(steps) < count-20 {
		t.Errorf("only %d of %d steps between tokens differ", len(steps), count)
	}
	for bit, n := range flips {
		if n < count*45/100 || n > count*55/100 {
			t.Errorf("bit %d changed in %d of %d steps", bit, n, count)
		}
	}
}

func TestResponseLandsOnlyWhereAReadIsOutstanding(t *testing.T) {
	const data = "12345678"
	for name, c := range map[string]struct {
		cause    cause
		offender func(first, second, region target) segment
	}{
		"at a writable region":  {cause{1, 1, 0}, func(_, _, region target) segment { return response(region, data) }},
		"for a later Read":      {cause{1, 1, 0}, func(_, second, _ target) segment { return response(second, data) }},
		"a Write at its sink":   {cause{1, 1, 0}, func(first, _, _ target) segment { return write(first, data) }},
		"longer than the Read":  {cause{1, 1, 1}, func(first, _, _ target) segment { return response(first, data+"9") }},
		"shorter than the Read": {cause{1, 1, 1}, func(first, _, _ target) segment { return response(first, data[1:]) }},
		"with a gap":            {cause{1, 1, 1}, func(first, _, _ target) segment { return response(first.plus(1), data[1:]) }},
	} {
		t.Run(name, func(t *testing.T) {
			s, p := connect(t, false)
			m := s.blank(24, writable)
			for i := range 2 {
				must(t, s.Read(nil, m.sges(8, 16)[i:i+1], remote.to, remote.token(), 0))
			}
			offender := c.offender(p.expectRead(1, remote, 8), p.expectRead(2, remote, 8), m.target())
			p.put(offender)
			p.expectTerminate(c.cause, offender)
			s.expectRequests(nd.Canceled, nd.Canceled)
			m.expect(zeros(24))
		})
	}
}

func TestResponseWithNoReadOutstandingIsRefused(t *testing.T) {
	for _, replayed := range []bool{false, true} {
		s, p := connect(t, false)
		m := s.blank(4, writable)
		must(t, s.Read(nil, m.sges(), remote.to, remote.token(), 0))
		sink := p.expectRead(1, remote, 4)
		offender := response(m.target(), "evil")
		if replayed {
			offender = response(sink, "evil")
		}
		p.put(response(sink, "good"), offender)
		p.expectTerminate(cause{0, 2, 6}, offender)
		s.expectRequests(nd.Success)
		m.expect("good")
	}
}

func TestDataForAnEmptyReadIsRefusedWithTheRemedy(t *testing.T) {
	s, p := connect(t, false)
	must(t, s.Read(nil, nil, remote.to, remote.token(), 0))
	offender := response(p.expectRead(1, remote, 0), "stale")
	p.put(offender)
	p.expectTerminate(cause{1, 1, 1}, offender)
	wantError(t, s.end(), nd.DataError, "read one byte instead")
}
