package iwarp

import (
	"context"
	"io"
	"time"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv/internal/soft"
)

// End implements soft.Link.
func (l *link) End(end soft.End) {
	l.handshake.Abort(&l.Ending)
	l.signal.timer.Stop()
	l.silence.Stop()
	l.abandoned.Stop()
	var farewell []byte
	if !end.ByPeer {
		var whole bool
		if farewell, whole = l.restOfFrame(); whole && end.Refusal != soft.Accepted {
			code, offender := l.explain(end)
			farewell = appendTerminate(farewell, code, offender, l.crc)
		}
	}
	l.rx.release()
	l.rx.waiting.clear()
	l.tx.release()
	finish := l.socket.detach()
	l.device.lingering.Go(func() {
		defer close(l.closed)
		ctx, cancel := context.WithTimeout(l.device.open, lingerTime)
		defer cancel()
		if finish(ctx, farewell, !end.ByPeer); ctx.Err() != nil {
			l.closeErr = fault.New(nd.IOTimeout, "the connection is closed, but the peer did not confirm that within %v", lingerTime)
		}
	})
}

// explain returns the contents of the Terminate for an end.
func (l *link) explain(end soft.End) (terminateCode, *segment) {
	if end.Read != nil && end.Read.Op.IsAtomic() {
		return codeFor(end.Refusal, true), l.rx.offender()
	}
	if read := end.Read; read != nil {
		s := newSegment(opReadRequest)
		s.control, s.number = s.control|lastBit, read.Number
		s.read = readRequest{sinkKey: read.SinkKey, sinkAddress: read.SinkAddress, source: read.Source}
		return codeFor(end.Refusal, true), &s
	}
	if l.rx.violation != 0 {
		return l.rx.violation, l.rx.offender()
	}
	return codeFor(end.Refusal, false), l.rx.offender()
}

// closeInOrder writes the farewell, closes conn's sending half, and if asked
// discards what arrives until the peer closes its own. Then it closes conn.
func closeInOrder(ctx context.Context, conn stream, closeWrite func(), farewell []byte, await bool) {
	defer conn.Close()
	defer interrupt(ctx, conn)()
	if !await {
		return
	}
	drained := make(chan struct{})
	go func() { // beside the write, which a peer that is itself writing may hold up
		defer close(drained)
		_, _ = io.Copy(io.Discard, conn)
	}()
	if len(farewell) > 0 {
		_, _ = conn.Write(farewell)
	}
	closeWrite()
	<-drained
}

type stream interface {
	io.ReadWriteCloser
	SetDeadline(time.Time) error
}
