package conformance

import (
	"encoding/binary"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

const (
	largestRequest = 300 * kib
	arenaSize      = 2 * mib
	inlineSize     = 64
	mostSGEs       = 4
)

func TestRandomRequestsMatchTheModel(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		rapid.Check(t, func(t *rapid.T) {
			sides := []*side{newSide(t, target, "client"), newSide(t, target, "server")}
			sides[0].peer, sides[1].peer = sides[1], sides[0]
			limits := cm.Params{InboundReadLimit: 4, OutboundReadLimit: rapid.IntRange(1, 4).Draw(t, "read limit")}
			fixture.JoinWith(sides[0].End, sides[1].End, limits, limits)

			onEither := func(action func(*side, *rapid.T)) func(*rapid.T) {
				return func(t *rapid.T) { action(sides[rapid.IntRange(0, 1).Draw(t, "side")], t) }
			}
			actions := map[string]func(*rapid.T){
				"Receive": onEither(func(s *side, t *rapid.T) { s.receive(t, drawSize(t)) }),
				"Send":    onEither((*side).send),
				"Write":   onEither((*side).write),
				"Read":    onEither((*side).read),
				"window":  onEither((*side).toggleWindow),
				"take":    onEither((*side).take),
				"rare":    onEither((*side).settleOrEnd),
			}
			if target.Has(fixture.Extended) {
				actions["atomic"], actions["WriteWithImmediate"] = onEither((*side).atomic), onEither((*side).writeWithImmediate)
			}
			t.Repeat(actions)

			if sides[0].connected() {
				sides[0].settle(t)
				sides[1].settle(t)
			}
			sides[0].ended = true
			sides[0].audit(t)
			sides[1].audit(t)
		})
	})
}

func newSide(t *rapid.T, target fixture.Target, name string) *side {
	depth := rapid.SampledFrom([]int{16, 64, 5, 2, 1})
	config := qp.Config{
		Context: name, ReceiveQueueDepth: depth.Draw(t, "receive depth"), InitiatorQueueDepth: depth.Draw(t, "initiator depth"),
		MaxReceiveRequestSge: mostSGEs, MaxInitiatorRequestSge: mostSGEs, InlineDataSize: inlineSize,
	}
	node := fixture.Open(t, target)
	config.ReceiveCQ, config.InitiatorCQ = node.NewCQ(config.ReceiveQueueDepth), node.NewCQ(config.InitiatorQueueDepth)
	seed := 2 * int(name[0])
	rights := fixture.AllRights
	if target.Has(fixture.Extended) {
		rights = fixture.AtomicRights
	}
	var exposed fixture.Buffer
	if rapid.Bool().Draw(t, "lendable") {
		exposed = node.Lendable(largestRequest, rights)
	} else {
		exposed = node.Register(make([]byte, largestRequest), rights)
	}
	copy(exposed.Bytes, fixture.Pattern(seed+1, largestRequest))
	return &side{
		End:       node.NewEnd(config),
		initiator: modelQueue{depth: config.InitiatorQueueDepth, results: config.InitiatorCQ},
		receives:  modelQueue{depth: config.ReceiveQueueDepth, results: config.ReceiveCQ},
		source:    node.Filled(seed, largestRequest),
		exposed:   shadowOf(exposed),
		arena:     shadowOf(node.Zeros(arenaSize)),
		scratch:   node.Zeros(1),
		window:    node.NewWindow(),
	}
}

// drawSize favours small requests, and those that end near a power of two,
// where packets and segments do.
func drawSize(t *rapid.T) int {
	switch rapid.IntRange(0, 3).Draw(t, "kind of size") {
	case 0:
		return rapid.IntRange(0, inlineSize).Draw(t, "size")
	case 1:
		return largestRequest - rapid.IntRange(0, largestRequest).Draw(t, "bytes short of the largest")
	}
	return 1<<rapid.IntRange(7, 18).Draw(t, "power") + rapid.IntRange(-64, 64).Draw(t, "offset")
}

// drawLengths splits size into up to most pieces, which may be empty.
func drawLengths(t *rapid.T, size, most int) (lengths []int) {
	for range rapid.IntRange(0, most-1).Draw(t, "cuts") {
		length := rapid.IntRange(0, size).Draw(t, "length")
		lengths, size = append(lengths, length), size-length
	}
	return append(lengths, size)
}

func drawFlags(t *rapid.T, allowed ...nd.OpFlags) (flags nd.OpFlags) {
	for _, flag := range append(allowed, nd.OpSilentSuccess, nd.OpReadFence, nd.OpDefer) {
		if rapid.IntRange(0, 2).Draw(t, flag.String()) == 2 {
			flags |= flag
		}
	}
	return flags
}

func newRequest(kind nd.RequestType, flags nd.OpFlags) *request {
	return &request{kind: kind, silent: flags&nd.OpSilentSuccess != 0}
}

// drawSource gathers size bytes from anywhere in the source. Inline bytes are a
// copy, which scribble destroys.
func (s *side) drawSource(t *rapid.T, size int, flags *nd.OpFlags) (sges []nd.SGE, scribble func()) {
	most := mostSGEs
	if size <= inlineSize && rapid.Bool().Draw(t, "inline") {
		*flags, most = *flags|nd.OpInline, 2*mostSGEs
	}
	for _, length := range drawLengths(t, size, most) {
		from := rapid.IntRange(0, largestRequest-length).Draw(t, "from")
		sges = append(sges, s.source.SGEs(from, from+length)...)
	}
	if *flags&nd.OpInline == 0 {
		return sges, func() {}
	}
	for i := range sges {
		sges[i] = nd.SGE{Buffer: slices.Clone(sges[i].Buffer)}
	}
	return sges, func() {
		for _, sge := range sges {
			clear(sge.Buffer)
		}
	}
}

// drawSink gives r fresh pieces of the arena, with a byte between them.
func (s *side) drawSink(t *rapid.T, r *request, size, most int) (sges []nd.SGE) {
	for _, length := range drawLengths(t, size, most) {
		r.sink = append(r.sink, span{s.used, s.used + length})
		sges = append(sges, s.arena.SGEs(s.used, s.used+length)...)
		s.used += length + 1
	}
	return sges
}

// fit cuts size down as the arena fills, so that it never runs out.
func (s *side) fit(size int) int {
	if room := (arenaSize - s.used) / 4; size+mostSGEs > room {
		return max(room/16-mostSGEs, 0)
	}
	return size
}

// drawRemote picks up to size bytes at the peer, through its window if that is known to be open.
func (s *side) drawRemote(t *rapid.T, size int) (span, nd.RemoteToken) {
	peer := s.peer
	within, token := span{0, largestRequest}, peer.exposed.Token()
	if rapid.Bool().Draw(t, "through the window") && peer.bound != nil && !slices.Contains(peer.initiator.requests, peer.bound) {
		within, token = peer.grant, peer.window.GetRemoteToken()
	}
	size = min(size, within.to-within.from)
	from := within.from + rapid.IntRange(0, largestRequest).Draw(t, "remote offset")%(within.to-within.from-size+1)
	return span{from, from + size}, token
}

func (s *side) receive(t *rapid.T, size int) {
	r := newRequest(opReceive, 0)
	s.record(t, &s.receives, r, s.Receive(r, s.drawSink(t, r, s.fit(size), mostSGEs)))
}

// nextReceive returns the peer's Receive for the next message, or nil. It has the peer
// post one if none is left, as strict targets demand.
func (s *side) nextReceive(t *rapid.T, size int) *request {
	unmet := func() int {
		return slices.IndexFunc(s.peer.receives.requests, func(r *request) bool { return r.data == nil })
	}
	if unmet() < 0 {
		s.peer.receive(t, size)
	}
	if unmet() < 0 {
		return nil
	}
	return s.peer.receives.requests[unmet()]
}

func (s *side) send(t *rapid.T) {
	size, flags := drawSize(t), drawFlags(t, nd.OpSendAndSolicitEvent)
	receive, room := s.nextReceive(t, size), 0
	if receive == nil {
		return
	}
	for _, piece := range receive.sink {
		room += piece.to - piece.from
	}
	sges, scribble := s.drawSource(t, min(size, room), &flags)
	if r := newRequest(opSend, flags); s.record(t, &s.initiator, r, s.Send(r, sges, flags)) {
		receive.data = append([]byte{}, gather(sges)...)
	}
	scribble()
}

// fenceFor fences a change that would spoil an earlier Read or atomic, so the fence must work.
func (s *side) fenceFor(remote span) nd.OpFlags {
	if slices.ContainsFunc(s.initiator.requests, func(r *request) bool { return r.source.overlaps(remote) }) {
		return nd.OpReadFence
	}
	return 0
}

func (s *side) write(t *rapid.T) {
	remote, token := s.drawRemote(t, drawSize(t))
	flags := drawFlags(t) | s.fenceFor(remote)
	sges, scribble := s.drawSource(t, remote.to-remote.from, &flags)
	if r := newRequest(opWrite, flags); s.record(t, &s.initiator, r, s.Write(r, sges, s.peer.exposed.At(remote.from), token, flags)) {
		copy(s.peer.exposed.shadow[remote.from:], gather(sges))
	}
	scribble()
}

func (s *side) writeWithImmediate(t *rapid.T) {
	receive := s.nextReceive(t, rapid.IntRange(0, 8).Draw(t, "room"))
	if receive == nil {
		return
	}
	remote, token := s.drawRemote(t, drawSize(t))
	flags, n := drawFlags(t, nd.OpSendAndSolicitEvent)|s.fenceFor(remote), &notice{rapid.Uint32().Draw(t, "immediate"), remote.to - remote.from}
	sges, scribble := s.drawSource(t, n.length, &flags)
	if r := newRequest(opWrite, flags); s.record(t, &s.initiator, r, s.WriteWithImmediate(r, sges, s.peer.exposed.At(remote.from), token, n.immediate, flags)) {
		copy(s.peer.exposed.shadow[remote.from:], gather(sges))
		receive.data, receive.notice = []byte{}, n
	}
	scribble()
}

// atomic favours the first words, so that requests meet there.
func (s *side) atomic(t *rapid.T) {
	from := word * rapid.IntRange(0, largestRequest/word-1).Draw(t, "word")
	remote, shadow := span{from, from + word}, s.peer.exposed.shadow[from:from+word]
	flags, old, value := drawFlags(t)|s.fenceFor(remote), binary.NativeEndian.Uint64(shadow), rapid.Uint64().Draw(t, "value")
	r := newRequest(rapid.SampledFrom([]nd.RequestType{opAdd, opSwap}).Draw(t, "kind"), flags)
	r.source, r.data = remote, slices.Clone(shadow)
	sges, address, token := s.drawSink(t, r, word, 1), s.peer.exposed.At(from), s.peer.exposed.Token()
	var err error
	if r.kind == opAdd {
		err, value = s.FetchAndAdd(r, sges, address, token, value, flags), old+value
	} else if rapid.Bool().Draw(t, "swaps") {
		err = s.CompareAndSwap(r, sges, address, token, old, value, flags)
	} else {
		err, value = s.CompareAndSwap(r, sges, address, token, old^1<<rapid.IntRange(0, 63).Draw(t, "bit"), value, flags), old
	}
	if s.record(t, &s.initiator, r, err) {
		binary.NativeEndian.PutUint64(shadow, value)
	}
}

func (s *side) read(t *rapid.T) {
	flags := drawFlags(t)
	remote, token := s.drawRemote(t, s.fit(drawSize(t)))
	if remote.from == remote.to && !s.Target.Has(fixture.AnswersEmptyReads) {
		return
	}
	r := newRequest(opRead, flags)
	r.source, r.data = remote, slices.Clone(s.peer.exposed.shadow[remote.from:remote.to])
	sges := s.drawSink(t, r, len(r.data), min(mostSGEs, s.Info.MaxReadSge))
	s.record(t, &s.initiator, r, s.Read(r, sges, s.peer.exposed.At(remote.from), token, flags))
}

func (s *side) toggleWindow(t *rapid.T) {
	flags, size := drawFlags(t), max(drawSize(t), 1)
	from := rapid.IntRange(0, largestRequest-size).Draw(t, "from")
	if s.bound == nil {
		r := newRequest(opBind, flags)
		if s.record(t, &s.initiator, r, s.Bind(r, s.exposed.Region, s.window, s.exposed.Bytes[from:from+size], flags|readWrite)) {
			s.bound, s.grant = r, span{from, from + size}
		}
		return
	}
	if s.connected() && !slices.Contains(s.initiator.requests, s.bound) {
		s.peer.settle(t) // it may be using the window
	}
	if r := newRequest(opInvalidate, flags); s.record(t, &s.initiator, r, s.Invalidate(r, s.window, flags)) {
		s.bound = nil
	}
}

func (s *side) take(t *rapid.T) {
	switch limit := rapid.IntRange(1, 8).Draw(t, "limit"); rapid.SampledFrom([]string{"sends", "receives", "wait"}).Draw(t, "how") {
	case "sends":
		s.poll(t, &s.initiator, limit)
	case "receives":
		s.poll(t, &s.receives, limit)
	default:
		for range min(limit, s.initiator.loud()) {
			s.await(t, &s.initiator)
		}
	}
}

// settleOrEnd seldom ends the connection, because little can happen afterwards.
func (s *side) settleOrEnd(t *rapid.T) {
	choices := append(slices.Repeat([]string{"settle"}, 12), "flush", "close", "disconnect", "close the connector")
	switch choice := rapid.SampledFrom(choices).Draw(t, "choice"); {
	case choice == "settle":
		if s.connected() {
			s.settle(t)
		}
		return
	case choice == "close":
		must(t, s.Close())
		s.closed = true
	case choice == "close the connector":
		must(t, s.Connector.Close())
	case choice == "disconnect" && !s.ended:
		must(t, s.Connector.Disconnect(fixture.Context(t)))
	default:
		must(t, s.Flush())
	}
	s.ended = true
}
