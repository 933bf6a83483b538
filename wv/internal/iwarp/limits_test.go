package iwarp_test

import (
	"runtime"
	"testing"

	"github.com/netdirect-go/netdirect/nd"
)

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// expectFlatHeap fails the test if work leaves more behind than the buffers of a link or two.
func expectFlatHeap(t *testing.T, work func()) {
	t.Helper()
	before := liveHeap()
	work()
	if grown := liveHeap() - before; grown > 2<<20 {
		t.Errorf("the heap grew by %d bytes", grown)
	}
}

func TestPeerThatNeverReadsCostsNoMemory(t *testing.T) {
	withAndWithoutCRC(t, func(t *testing.T, crc bool) {
		s, p := connect(t, crc)
		m := s.blank(huge, readable)
		must(t, s.Receive(nil, nil))
		expectFlatHeap(t, func() {
			for i := range readLimit {
				p.put(read(uint32(i+1), m.target(), huge))
			}
			for range s.Config().InitiatorQueueDepth {
				must(t, s.Send(nil, m.sges(), 0))
			}
			wantError(t, s.Send(nil, m.sges(), 0), nd.NoMoreEntries, "")
			p.put(send(1, ""))
			s.expectReceive(nd.Success, 0) // the other direction still works
			s.drive()
			_, other := s.host.connect(t, crc)
			other.sync(1)
		})
		must(t, s.Flush())
		for range s.Config().InitiatorQueueDepth {
			s.expectRequests(nd.Canceled)
		}
	})
}

func TestFloodOfReadsIsTerminatedAtTheLimit(t *testing.T) {
	s, p := connect(t, true)
	m := s.blank(huge, readable)
	var flood []byte
	for i := range 100_000 {
		flood = append(flood, read(uint32(i+1), m.target(), huge).frame(true)...)
	}
	expectFlatHeap(t, func() {
		p.putBytes(flood)
		wantError(t, s.end(), nd.DataError, "the limit is 4")
	})
	runtime.KeepAlive(flood)
	last := p.get()
	for last.op() == opReadResponse {
		last = p.get()
	}
	equal(t, "the last segment", last, terminate(cause{1, 2, 2}, read(readLimit+1, m.target(), huge)))
}

func TestSilentClientsCannotStarveAListener(t *testing.T) {
	const clients, capacity = 300, 256
	h := openHost(t)
	var silent []*peer
	for i := range clients {
		silent = append(silent, dialPeer(t, h.address))
		silent[i].putBytes([]byte(requestKey[:i%len(requestKey)]))
	}
	h.connect(t, false)
	for _, p := range silent[:clients-capacity] {
		equal(t, "the reply to one of the oldest", p.getMPA(replyKey), mpa{revision: 2, flags: flagReject})
		p.expectEnd()
	}
}
