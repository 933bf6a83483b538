package iwarp_test

import (
	"math/bits"
	"net/netip"
	"runtime"
	"testing"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/cq"
	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
)

var loopback = netip.MustParseAddr("127.0.0.1")

const (
	localOnly = nd.MRAllowLocalWrite
	readable  = nd.MRAllowRemoteRead
	writable  = nd.MRAllowRemoteWrite

	readLimit = 4
)

var usualTerms = cm.Params{InboundReadLimit: readLimit, OutboundReadLimit: readLimit}

// A host is an adapter of the provider under test, with a listener.
type host struct {
	*adapter.Adapter
	listener *cm.Listener
	address  netip.AddrPort
	tape     *tape // records its peers, unless nil
}

func openHost(t testing.TB, options ...adapter.Option) *host {
	t.Helper()
	a, err := adapter.Open(loopback, append([]adapter.Option{adapter.WithProvider("iwarp")}, options...)...)
	must(t, err)
	t.Cleanup(func() { must(t, a.Close()) })
	h := &host{Adapter: a}
	h.listener, err = a.CreateListener()
	must(t, err)
	must(t, h.listener.Bind(netip.AddrPortFrom(loopback, 0)))
	must(t, h.listener.Listen(0))
	h.address, err = h.listener.GetLocalAddress()
	must(t, err)
	return h
}

// A side is the provider's end of a connection.
type side struct {
	*qp.QueuePair
	t                  testing.TB
	host               *host
	connector          *cm.Connector
	receives, requests *cq.CompletionQueue
}

func (h *host) newSide(t testing.TB) *side {
	t.Helper()
	s := &side{t: t, host: h}
	var err error
	for _, queue := range []**cq.CompletionQueue{&s.receives, &s.requests} {
		*queue, err = h.CreateCompletionQueue(cq.Config{Depth: 128})
		must(t, err)
		t.Cleanup(func() { must(t, (*queue).Close()) })
	}
	s.QueuePair, err = h.CreateQueuePair(qp.Config{
		ReceiveCQ: s.receives, InitiatorCQ: s.requests,
		ReceiveQueueDepth: 64, InitiatorQueueDepth: 64, MaxReceiveRequestSge: 4, MaxInitiatorRequestSge: 4, InlineDataSize: 96,
	})
	must(t, err)
	s.connector, err = h.CreateConnector()
	must(t, err)
	t.Cleanup(func() {
		must(t, s.connector.Close())
		must(t, s.Close())
	})
	return s
}

// hear has a new peer send a request, and the side's connector take it.
func (s *side) hear(request mpa) *peer {
	s.t.Helper()
	p := dialPeer(s.t, s.host.address)
	p.tape = s.host.tape
	p.putBytes(request.encode(requestKey))
	must(s.t, s.host.listener.GetConnectionRequest(patient(s.t), s.connector))
	return p
}

func (s *side) startAccept(terms cm.Params) *nd.Overlapped {
	s.t.Helper()
	return start(s.t, func(ov *nd.Overlapped) error { return s.connector.AcceptAsync(s.QueuePair, terms, ov) })
}

func (s *side) startConnect(d door, terms cm.Params) *nd.Overlapped {
	s.t.Helper()
	return start(s.t, func(ov *nd.Overlapped) error { return s.connector.ConnectAsync(s.QueuePair, d.address(), terms, ov) })
}

// connect returns both ends of an established connection, on the usual terms.
func (h *host) connect(t testing.TB, crc bool) (*side, *peer) {
	t.Helper()
	s, request := h.newSide(t), enhanced(peerToPeer|readLimit, readyByWrite|readLimit)
	if crc {
		request = request.flagged(flagCRC)
	}
	p := s.hear(request)
	accept := s.startAccept(usualTerms)
	equal(t, "the reply", p.getMPA(replyKey), request)
	p.crc = crc
	p.put(write(target{}, ""))
	must(t, outcome(t, accept))
	return s, p
}

func connect(t testing.TB, crc bool, options ...adapter.Option) (*side, *peer) {
	t.Helper()
	return openHost(t, options...).connect(t, crc)
}

func (s *side) expectTerms(inbound, outbound int, data string) {
	s.t.Helper()
	in, out, err := s.connector.GetReadLimits()
	must(s.t, err)
	equal(s.t, "the read limits", [2]int{in, out}, [2]int{inbound, outbound})
	s.expectPrivateData(data)
}

func (s *side) expectPrivateData(data string) {
	s.t.Helper()
	got, err := s.connector.GetPrivateData()
	must(s.t, err)
	equal(s.t, "the private data", string(got), data)
}

func (s *side) next(queue *cq.CompletionQueue) nd.Result {
	s.t.Helper()
	var results [1]nd.Result
	_, err := queue.Wait(patient(s.t), results[:])
	must(s.t, err)
	return results[0]
}

// expectRequests expects the statuses of the next results of the initiator queue.
func (s *side) expectRequests(statuses ...nd.Status) {
	s.t.Helper()
	for _, status := range statuses {
		equal(s.t, "a request's status", s.next(s.requests).Status, status)
	}
}

func (s *side) expectReceive(status nd.Status, length int) {
	s.t.Helper()
	result := s.next(s.receives)
	equal(s.t, "a Receive's status", result.Status, status)
	equal(s.t, "a Receive's length", result.BytesTransferred, length)
}

// end waits for the connection to end, and returns why it did.
func (s *side) end() error {
	s.t.Helper()
	_ = outcome(s.t, start(s.t, s.connector.NotifyDisconnectAsync)) // Err says more
	return s.Err()
}

// drive has the provider read what has arrived, so that the peer's next bytes
// come in another read. An empty initiator queue is assumed.
func (s *side) drive() {
	var results [1]nd.Result
	for range 4 {
		runtime.Gosched()
		for range 20 {
			if s.requests.GetResults(results[:]) > 0 {
				s.t.Fatalf("unexpected result %+v", results[0])
			}
		}
	}
}

// A memory is a registered buffer.
type memory struct {
	*mr.MemoryRegion
	bytes []byte
	side  *side
}

func (s *side) register(bytes []byte, flags nd.MRFlags) memory {
	s.t.Helper()
	region, err := s.host.CreateMemoryRegion()
	must(s.t, err)
	s.t.Cleanup(func() { _ = region.Close() })
	must(s.t, region.Register(bytes, flags))
	return memory{region, bytes, s}
}

func (s *side) blank(size int, flags nd.MRFlags) memory { return s.register(make([]byte, size), flags) }
func (s *side) holding(text string, flags nd.MRFlags) memory {
	return s.register([]byte(text), flags)
}

// A token's four bytes are the STag in network order.
func stagOf(token nd.RemoteToken) uint32 { return bits.ReverseBytes32(uint32(token)) }
func (t target) token() nd.RemoteToken   { return nd.RemoteToken(bits.ReverseBytes32(t.stag)) }

func (m memory) target() target { return target{stagOf(m.GetRemoteToken()), mr.Address(m.bytes)} }

// sges returns the memory, cut at the offsets.
func (m memory) sges(cuts ...int) (sges []nd.SGE) {
	from := 0
	for _, to := range append(cuts, len(m.bytes)) {
		sges, from = append(sges, nd.SGE{Buffer: m.bytes[from:to], MemoryRegionToken: m.GetLocalToken()}), to
	}
	return sges
}

func (m memory) expect(want string) {
	m.side.t.Helper()
	_ = m.side.Err() // the lock shows the race detector an order that only the socket knows
	sameText(m.side.t, "the memory", string(m.bytes), want)
	_ = m.side.Err()
}

// bind opens a window on m.bytes[from:to].
func (s *side) bind(m memory, from, to int, rights nd.OpFlags) (*mr.MemoryWindow, target) {
	s.t.Helper()
	window, err := s.host.CreateMemoryWindow()
	must(s.t, err)
	s.t.Cleanup(func() { _ = window.Close() })
	must(s.t, s.Bind(nil, m.MemoryRegion, window, m.bytes[from:to], rights))
	s.expectRequests(nd.Success)
	return window, target{stagOf(window.GetRemoteToken()), mr.Address(m.bytes[from:])}
}
