package iwarp_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/netdirect-go/netdirect/nd"
)

// large is a payload that goes from the socket straight to its place.
const large = 40_000

// A script is a random series of messages, and what they must leave behind.
type script struct {
	*rand.Rand
	side     *side
	peer     *peer
	stream   []byte
	edges    []int // where frames end
	memories []memory
	contents []string
	sends    []int // their lengths
	reads    uint32
}

func (c *script) size() int { return c.IntN([]int{4, 100, 9000, 150_000}[c.IntN(4)]) }

// addMessage adds a Send, a Write or a response, in segments of random sizes.
func (c *script) addMessage(seed int) {
	s, data := c.side, noise(seed, c.size())
	m := s.blank(len(data)+2, writable)
	c.memories, c.contents = append(c.memories, m), append(c.contents, "\x00"+data+"\x00")
	cuts := []int{1, 1 + c.IntN(len(data)+1), 1 + c.IntN(len(data)+1), 1 + len(data)}
	slices.Sort(cuts)
	pieces := m.sges(cuts...)[1:4]

	var part func(offset int, payload string) segment
	switch kind := c.IntN(3); {
	case kind == 0:
		must(s.t, s.Receive(nil, pieces))
		c.sends = append(c.sends, len(data))
		part = func(offset int, payload string) segment { return send(uint32(len(c.sends)), payload).at(offset) }
	case kind == 1 && c.reads < readLimit:
		must(s.t, s.Read(nil, pieces, remote.to, remote.token(), nd.OpSilentSuccess))
		c.reads++
		sink := c.peer.expectRead(c.reads, remote, len(data))
		part = func(offset int, payload string) segment { return response(sink.plus(offset), payload) }
	default:
		part = func(offset int, payload string) segment { return write(m.target().plus(1+offset), payload) }
	}
	for offset, last := 0, false; !last; {
		size := min(c.size(), len(data)-offset, 1<<16-1-18)
		next := part(offset, data[offset:offset+size])
		offset += size
		if last = offset == len(data) && c.IntN(8) > 0; !last { // the last segment may be empty
			next = next.unfinished()
		}
		c.stream = append(c.stream, next.frame(c.peer.crc)...)
		c.edges = append(c.edges, len(c.stream))
	}
}

// cuts returns places in the stream, most of them in a header or a trailer.
func (c *script) cuts() []int {
	cuts := []int{len(c.stream)}
	for range c.IntN(60) {
		near := c.edges[c.IntN(len(c.edges))] - 12 + c.IntN(36)
		cuts = append(cuts, min(near, len(c.stream)), c.IntN(len(c.stream)))
	}
	slices.Sort(cuts)
	return cuts
}

func TestSegmentsMayBeSplitAnywhere(t *testing.T) {
	withAndWithoutCRC(t, func(t *testing.T, crc bool) {
		h := openHost(t)
		for seed := range 30 {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
				s, p := h.connect(t, crc)
				c := &script{Rand: rand.New(rand.NewPCG(uint64(seed), 0)), side: s, peer: p}
				for i := range 20 {
					c.addMessage(seed<<8 | i)
				}
				from := 0
				for _, to := range c.cuts() {
					p.putBytes(c.stream[from:to])
					from = to
					s.drive()
				}
				p.sync(1)
				for _, length := range c.sends {
					s.expectReceive(nd.Success, length)
				}
				for i, m := range c.memories {
					m.expect(c.contents[i])
				}
			})
		}
	})
}

func TestStreamMayArriveByteByByte(t *testing.T) {
	withAndWithoutCRC(t, func(t *testing.T, crc bool) {
		s, p := connect(t, crc)
		m, message := s.blank(5, readable|writable), s.blank(7, localOnly)
		must(t, s.Receive(nil, message.sges(2)))
		for _, b := range p.frames(write(m.target(), "hello"), read(1, m.target(), 5), send(1, "goodbye"), terminate(cause{1, 2, 5}, send(1, ""))) {
			p.putBytes([]byte{b})
			s.drive()
		}
		s.expectReceive(nd.Success, 7)
		message.expect("goodbye")
		wantError(t, s.end(), nd.DataError, "layer 1, type 2, code 5")
		m.expect("hello")
	})
}

// TCP may cut a frame anywhere, also within a word.
func TestNoByteOfAWriteLandsBeforeTheEndOfItsFrame(t *testing.T) {
	s, p := connect(t, false)
	m, data := s.blank(large, writable), noise(1, large)
	frame := write(m.target(), data).frame(false)
	for _, piece := range [][]byte{frame[:101], frame[101 : len(frame)-1]} {
		p.putBytes(piece)
		s.drive()
		m.expect(zeros(large))
	}
	p.putBytes(frame[len(frame)-1:])
	must(t, s.WaitByte(patient(t), &m.bytes[large-1], data[large-1]))
	m.expect(data)
}

// putSpoilt sends a segment with one bit flipped, and the CRC in a read of its own.
func putSpoilt(s *side, p *peer, intact segment) {
	frame := intact.frame(true)
	frame[len(frame)-8] ^= 0x10
	for _, piece := range [][]byte{frame[:20], frame[20 : len(frame)-1]} {
		p.putBytes(piece)
		s.drive()
	}
	p.putBytes(frame[len(frame)-1:])
	p.expectTerminate(cause{2, 0, 2}, segment{})
	wantError(s.t, s.end(), nd.DataError, "CRC")
}

func TestFrameWithABadCRCIsNeverDelivered(t *testing.T) {
	for _, size := range []int{8, large} {
		data := noise(1, size)
		t.Run(fmt.Sprint("Write of ", size), func(t *testing.T) {
			s, p := connect(t, true)
			m := s.blank(size, writable)
			putSpoilt(s, p, write(m.target(), data))
			m.expect(zeros(size))
		})
		t.Run(fmt.Sprint("Send of ", size), func(t *testing.T) {
			s, p := connect(t, true)
			m := s.blank(size, localOnly)
			must(t, s.Receive(nil, m.sges()))
			putSpoilt(s, p, send(1, data))
			s.expectReceive(nd.Canceled, 0)
			m.expect(zeros(size))
		})
		t.Run(fmt.Sprint("response of ", size), func(t *testing.T) {
			s, p := connect(t, true)
			m := s.blank(size, localOnly)
			must(t, s.Read(nil, m.sges(), remote.to, remote.token(), 0))
			putSpoilt(s, p, response(p.expectRead(1, remote, size), data))
			s.expectRequests(nd.Canceled)
			m.expect(zeros(size))
		})
	}
}
