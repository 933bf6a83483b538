package iwarp

import (
	"context"

	"github.com/netdirect-go/netdirect/wv"
)

// A readySignal is the initiator's first frame: a Write or Read of no bytes, of which the
// program hears nothing.
type readySignal struct {
	request      wv.Request
	isDue        bool
	isUnanswered bool // it counts against the peer's read limit, so the program's Reads wait
}

// signalReady sends the signal, and so establishes the connection.
func (l *link) signalReady(op wv.Opcode) error {
	l.pair.Serve(func() {
		l.signal = readySignal{request: wv.Request{Op: op, RemoteKey: 1}, isDue: true} // some cards refuse the key 0
		l.handshake.Establish()
	})
	return l.handshake.Await(context.Background()) // over by now, one way or the other
}

func (l *link) addSignal(b *batch) {
	l.addFrame(b, &l.signal.request)
	l.signal.isDue, l.signal.isUnanswered = false, l.signal.request.Op == wv.OpRead
}
