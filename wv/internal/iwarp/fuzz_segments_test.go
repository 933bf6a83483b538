package iwarp_test

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/nd"
)

// A fuzzer cannot guess a token or a CRC, and is slow with long inputs. So the
// input is a series of records: the start of a frame, which is filled up to its
// length and sealed; a byte that can spoil the CRC; and a byte that says where the
// frame is split. In a record, small STags stand for the plots of an arena, and
// offsets count from there. What is left after the last record is sent as it is.
const (
	recordHead = 72
	recordSize = recordHead + 2
	maxRecords = 24
)

// The plots.
const (
	plotWritable = iota + 1
	plotReadable
	plotWindow
	plotOfOtherPair
	plotStale
	plotLocal
	plotRead
	plotReceives
	plotCount
)

const (
	plotSize  = 48 << 10 // enough for a payload to be placed directly
	guardSize = 256
	guard     = "\xee"
	public    = "r" // the only byte that a peer may read
	filler    = "f"
)

func record(s segment, spoil, split byte) []byte {
	r := make([]byte, recordSize)
	copy(r[:recordHead], s.frame(false))
	r[recordHead], r[recordHead+1] = spoil, split
	return r
}

// FuzzSegments sends a stream to a live queue pair. No byte may change or be read
// without a grant, every request must get one result, and what comes back must be
// well formed.
func FuzzSegments(f *testing.F) {
	large, sink := zeros(plotSize), target{stag: plotRead}
	for _, segments := range [][]segment{
		{send(1, "one").unfinished(), send(1, "two").at(3), send(2, large).as(opSendSolicited), send(3, "")},
		{write(target{plotWritable, 0}, large), write(target{plotWritable, 1}, large)},
		{write(target{plotWindow, 8}, "in"), send(1, "").as(opSendInvalidate).naming(target{stag: plotWindow}), write(target{plotWindow, 0}, "late")},
		{read(1, target{plotReadable, 0}, plotSize), read(2, target{plotReadable, 1}, plotSize)},
		{response(sink, "part").unfinished(), response(sink.plus(4), large[4:]), response(sink, "more")},
		{write(target{plotReadable, 0}, "x")}, {write(target{plotOfOtherPair, 0}, "x")}, {write(target{plotStale, 0}, "x")},
		{read(1, target{plotLocal, 0}, 1)}, {write(target{plotWritable, 1<<64 - 1}, "xx")},
		{write(target{plotWritable, 0}, "x"), immediate(1, 7), send(2, "x").unfinished(), immediate(2, 7)},
		{atomicRequest(1, 1, target{plotWritable, plotSize - 8}, fetchAdd(1)), atomicRequest(2, 2, target{plotWritable, plotSize}, fetchAdd(1))},
		{atomicRequest(1, 1, target{plotReadable, 0}, fetchAdd(1))}, {atomicResponse(1, 1, 0)},
		{terminate(cause{0, 1, 0}, read(1, target{}, 1))}, {terminate(cause{1, 2, 5}, send(1, "x"))},
	} {
		var input []byte
		for i, s := range segments {
			input = append(input, record(s, 0, byte(i*100))...)
		}
		f.Add(false, input)
		f.Add(true, input)
	}
	f.Add(true, record(write(target{plotWritable, 0}, large), 0xff, 1))
	f.Add(false, []byte{0, 1, 2, 3, 4, 5, 6, 7, 8})

	h := openHost(f, adapter.WithStrict(true)) // a Send must not wait for a Receive
	f.Fuzz(func(t *testing.T, crc bool, input []byte) {
		s, p := h.connect(t, crc)
		a := newArena(t, s, p)
		outputs := make(chan []byte, 1)
		go func() {
			output, _ := io.ReadAll(p.conn) // a reset is as good as an end
			outputs <- output
		}()
		a.send(p, input)
		_ = p.conn.CloseWrite()
		if err := s.end(); err == nil || nd.StatusOf(err) == nd.Unsuccessful {
			t.Fatalf("the connection ended with %v", err)
		}
		var results [4]nd.Result
		equal(t, "results of Receives", s.receives.GetResults(results[:]), 2)
		equal(t, "results of Reads", s.requests.GetResults(results[:]), 1)
		a.checkMemory(t)
		checkOutput(t, <-outputs, crc)
	})
}

// An arena is one allocation, with guard bytes around each plot.
type arena struct {
	bytes   []byte
	targets [plotCount]target
	side    *side
}

func (a *arena) plot(n int) []byte { return a.bytes[n*(plotSize+guardSize):][:plotSize] }

func newArena(t *testing.T, s *side, p *peer) *arena {
	a := &arena{bytes: bytes.Repeat([]byte(guard), plotCount*(plotSize+guardSize)), side: s}
	copy(a.plot(plotReadable), strings.Repeat(public, plotSize))
	for n, flags := range map[int]nd.MRFlags{plotWritable: writable | nd.MRAllowRemoteAtomic, plotReadable: readable, plotLocal: localOnly, plotStale: readable | writable} {
		m := s.register(a.plot(n), flags)
		if a.targets[n] = m.target(); n == plotStale {
			must(t, m.Deregister())
		}
	}
	whole := s.register(a.bytes, localOnly)
	other, _ := s.host.connect(t, false)
	const stride = plotSize + guardSize
	_, a.targets[plotWindow] = s.bind(whole, plotWindow*stride, plotWindow*stride+plotSize, nd.OpAllowWrite)
	_, a.targets[plotOfOtherPair] = other.bind(whole, plotOfOtherPair*stride, plotOfOtherPair*stride+plotSize, nd.OpAllowRead|nd.OpAllowWrite)

	receives := s.register(a.plot(plotReceives), localOnly)
	a.targets[plotReceives] = receives.target()
	must(t, s.Receive(nil, receives.sges(100)[:1]))
	must(t, s.Receive(nil, receives.sges(1, 9000)))
	must(t, s.Read(nil, s.register(a.plot(plotRead), localOnly).sges(5), 0, 1, 0))
	a.targets[plotRead] = p.get().sink()
	return a
}

func (a *arena) send(p *peer, input []byte) {
	var pending []byte
	for range min(len(input)/recordSize, maxRecords) {
		frame, spoil, split := a.expand(input[:recordHead], p.crc), input[recordHead], input[recordHead+1]
		if input = input[recordSize:]; spoil == 0xff {
			frame[len(frame)-1]++
		}
		if pending = append(pending, frame...); split == 0 {
			continue
		}
		held := int(split) % len(frame) // near the end, or else near the start
		if split >= 128 {
			held = len(frame) - int(split-128)%len(frame)
		}
		_, _ = p.conn.Write(pending[:len(pending)-held]) // the provider may have hung up
		pending = pending[len(pending)-held:]
		for range 20 {
			a.side.requests.GetResults(nil)
		}
	}
	_, _ = p.conn.Write(append(pending, input...))
}

func (a *arena) expand(head []byte, crc bool) []byte {
	head = slices.Clone(head)
	switch {
	case head[2]&ddpTagged != 0:
		a.relocate(head[4:8], head[8:16])
	case head[3]&0xf == opReadRequest:
		a.relocate(head[36:40], head[40:48])
	case head[3]&0xf == opAtomicRequest:
		a.relocate(head[28:32], head[32:40])
	default:
		a.relocate(head[4:8], make([]byte, 8))
	}
	size := 2 + int(be.Uint16(head))
	return seal(append(head, strings.Repeat(filler, size)...)[:size], crc)
}

func (a *arena) relocate(stag, offset []byte) {
	if n := be.Uint32(stag); n < plotCount {
		be.PutUint32(stag, a.targets[n].stag)
		be.PutUint64(offset, a.targets[n].to+be.Uint64(offset))
	}
}

func (a *arena) checkMemory(t *testing.T) {
	sameText(t, "the readable plot", string(a.plot(plotReadable)), strings.Repeat(public, plotSize))
	for _, n := range []int{plotWritable, plotWindow, plotRead, plotReceives, plotReadable} {
		copy(a.plot(n), strings.Repeat(guard, plotSize))
	}
	sameText(t, "the arena outside its open plots", string(a.bytes), strings.Repeat(guard, len(a.bytes)))
}

func checkOutput(t *testing.T, output []byte, crc bool) {
	for r := bytes.NewReader(output); r.Len() > 0; {
		s, err := readSegment(r, crc)
		if errors.Is(err, io.ErrUnexpectedEOF) {
			return // after the peer's own end, the provider need not finish a frame
		}
		must(t, err)
		switch {
		case s.op() == opReadResponse:
			sameText(t, "a response", s.payload, strings.Repeat(public, len(s.payload)))
		case s.op() == opAtomicResponse:
		case s.op() != opTerminate || r.Len() > 0:
			t.Fatalf("the provider sent %v, and %d bytes after it", s, r.Len())
		}
	}
}
