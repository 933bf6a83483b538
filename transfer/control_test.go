package transfer

import (
	"bytes"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/nd"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// sendRaw puts any bytes on the control connection of p's link, and reports whether it could.
func sendRaw(p *Peer, build func(*link) []byte) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.links) == 0 || frameSlots-(p.links[0].sent-p.links[0].peerTook) < 2 || !p.links[0].maySend() {
		return false
	}
	l := p.links[0]
	slot := l.control.slot(frameSlots + int(l.sent%frameSlots))
	size := copy(slot, build(l))
	l.sent++
	return l.control.pair.Send(nil, []nd.SGE{l.control.region.SGE(slot[:size])}, 0) == nil
}

func TestMalformedFramesHarmOnlyTheirSender(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	newEngine := func() *Engine {
		e, err := New(Config{Options: []adapter.Option{adapter.WithProvider("iwarp")}})
		must(t, err)
		t.Cleanup(func() { e.Close() })
		return e
	}
	server, faulty, memory := newEngine(), newEngine(), bytes.Repeat([]byte{7}, 300)
	_, err := server.Expose("pool", memory[100:200], ReadOnly)
	must(t, err)
	address, err := server.Listen("127.0.0.1:0")
	must(t, err)
	good, err := newEngine().Dial(ctx, address.String())
	must(t, err)

	random := rand.New(rand.NewPCG(1, 2))
	edge := func() uint64 {
		edges := []uint64{0, 0, 0, 1, 1, 2, 9, MaxMessageSize, MaxMessageSize + 1, math.MaxInt32 + 1, math.MaxUint64}
		return edges[random.IntN(len(edges))]
	}
	for range 150 {
		p, err := faulty.Dial(ctx, address.String())
		must(t, err)
		for range 3 {
			sendRaw(p, func(l *link) []byte {
				h := header{Taken: l.taken, Credit: edge(), Number: edge(), Subject: edge(), Offset: uint32(edge()), Kind: frameKind(random.IntN(11))}
				length := headerSize + int(edge()%frameSize)
				switch random.IntN(10) {
				case 0:
					h.Taken = edge()
				case 1:
					h.Received = edge()
				case 2:
					length = random.IntN(headerSize)
				case 3, 4, 5:
					h.Kind, h.Number = frameFragment, 0
				}
				return append(encode(&h), make([]byte, frameSize)...)[:length]
			})
		}
		must(t, p.Close())
	}

	remote, err := good.Open(ctx, "pool")
	must(t, err)
	must(t, remote.Read(ctx, Block{Buffer: make([]byte, 100)}))
	if !bytes.Equal(memory, bytes.Repeat([]byte{7}, 300)) {
		t.Fatalf("the memory is now %v", memory)
	}
	for d, ok := server.inbox.take(); ok; d, ok = server.inbox.take() {
		if cap(d.Data) > frameSize*3 {
			t.Fatalf("three frames have made a message of %d bytes", cap(d.Data))
		}
	}
}

func TestFragmentsBeyondTheCreditAreRefused(t *testing.T) {
	for _, size := range []uint64{1000 - 127, MaxMessageSize + 1, math.MaxUint64 - 100} {
		p := &Peer{incoming: incoming{credit: 1000}}
		if err := p.takeFragment(frame{header: header{Subject: size}}); nd.StatusOf(err) != nd.DataError {
			t.Errorf("a message of %d bytes: %v", size, err)
		}
	}
}

func TestOnlyHostsAreLearnt(t *testing.T) {
	got := parseAddresses([]byte("0.0.0.0:1 224.0.0.1:1 255.255.255.255:1 169.254.1.1:1 [fe80::1%lo]:1 [::ffff:127.0.0.1]:1 name:1 192.0.2.7:5 [::1]:6 "))
	if want := []netip.AddrPort{netip.MustParseAddrPort("192.0.2.7:5"), netip.MustParseAddrPort("[::1]:6")}; !slices.Equal(got, want) {
		t.Fatalf("the addresses are %v, want %v", got, want)
	}
}

func TestCreditCannotPileUpUnacknowledgedMessages(t *testing.T) {
	e, err := New(Config{})
	must(t, err)
	defer e.Close()
	p, data := &Peer{engine: e}, make([]byte, MaxMessageSize)
	o := &p.outgoing
	for range 10 {
		o.waiting.push(&call{data: data})
	}
	sendAll := func(received uint64) int {
		must(t, o.acknowledge(received, math.MaxUint64))
		for p.hasFragment() {
			o.nextFragment()
		}
		return o.unacknowledged.len()
	}
	if first, second := sendAll(0), sendAll(2); first != 3 || second != 3 {
		t.Fatalf("%d and then %d messages are kept for a peer that claims endless room, want 3", first, second)
	}
}

func TestUnansweredRequestsDoNotPileUp(t *testing.T) {
	p := &Peer{isDialler: true}
	l := p.newLink()
	p.links = []*link{l}
	for range 1000 {
		l.unanswered = 0 // The peer answers probes, and nothing else.
		l.tick()
	}
	if l.requests.len() > maxRequests {
		t.Fatalf("%d requests are queued", l.requests.len())
	}
}

func TestFencesOfVanishedEnginesAreBounded(t *testing.T) {
	e, err := New(Config{})
	must(t, err)
	defer e.Close()
	present := &Peer{engine: e, remoteEngine: 1}
	must(t, present.start())
	const last = 1500
	for id := engineID(1); id <= last; id++ {
		e.requireFence(id, 7)
	}
	if count := len(*e.unfenced.Load()); count > 1100 {
		t.Errorf("the fences of %d engines are kept", count)
	}
	for _, p := range []*Peer{present, {engine: e, remoteEngine: last - 1000}} {
		if len(p.unfenced()) != 1 {
			t.Errorf("the fence of engine %d is forgotten", p.remoteEngine)
		}
	}
}

func TestRemotesOfAVanishedDiallerBecomeStale(t *testing.T) {
	e, err := New(Config{OutageLimit: time.Millisecond})
	must(t, err)
	defer e.Close()
	p := &Peer{engine: e, remoteEngine: 1, session: 1}
	must(t, p.start())
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	if err := (&Remote{peer: p, id: 1, size: 1}).Read(ctx, Block{Buffer: []byte{0}}); !errors.Is(err, ErrStale) {
		t.Fatalf("the error is %v, want ErrStale", err)
	}
}
