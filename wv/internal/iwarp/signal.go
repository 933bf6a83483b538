package iwarp

import (
	"context"

	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/soft"
)

// signalKey goes with the address 0 in a ready signal, from ibv too. Some cards refuse the key 0.
const signalKey = 1

// A readySignal is the initiator's first frame: a Write or Read of no bytes, which neither
// program sees.
type readySignal struct {
	request      wv.Request
	isDue        bool
	isUnanswered bool // it counts against the peer's read limit, so the program's Reads wait
	repeats      int
	timer        soft.Timer // runs until the next repeat
}

// signalReady sends the signal, and so establishes the connection.
func (l *link) signalReady(op wv.Opcode) error {
	l.pair.Serve(func() {
		l.signal = readySignal{request: wv.Request{Op: op, RemoteKey: signalKey}, isDue: true}
		l.signal.timer.Start(l.pair, wv.ReadySignalPauses[0], l.repeatSignal)
		l.handshake.Establish()
	})
	return l.handshake.Await(context.Background()) // over by now, one way or the other
}

// repeatSignal has the pass that follows send an empty Write, if the peer is still silent.
func (l *link) repeatSignal() {
	// This process may have been stopped, and the peer have sent and closed meanwhile. Its host
	// would answer with a reset, and drop what it has yet to send.
	if l.rx.heard || l.socket.ready(wantRead) {
		return
	}
	s := &l.signal
	// A message that is under way must not be split, and its rest wakes the peer as well.
	if l.tx.offset == 0 && !l.wants(wantWrite) {
		s.request.Op, s.isDue = wv.OpWrite, true
	}
	if s.repeats++; s.repeats < len(wv.ReadySignalPauses) {
		s.timer.Start(l.pair, wv.ReadySignalPauses[s.repeats], l.repeatSignal)
	}
}

func (l *link) addSignal(b *batch) {
	l.addFrame(b, &l.signal.request)
	l.signal.isDue = false
	if l.signal.request.Op == wv.OpRead {
		l.signal.isUnanswered = true
	}
}

// isSignal reports whether the latest segment, an empty Write, is a ready signal or a repeat.
func (r *receiver) isSignal() bool {
	return !r.heard || r.segment.key == signalKey && r.segment.offset == 0 && r.writing == 0
}
