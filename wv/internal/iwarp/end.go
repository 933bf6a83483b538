package iwarp

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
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
	var await func(io.Reader)
	if !end.ByPeer {
		await = l.awaitPeersEnd(end.Refusal == soft.Accepted)
	}
	l.rx.release()
	l.rx.waiting.clear()
	l.tx.release()
	finish := l.socket.detach()
	l.device.lingering.Go(func() {
		defer close(l.closed)
		ctx, cancel := context.WithTimeout(l.device.open, lingerTime)
		defer cancel()
		if finish(ctx, farewell, await); ctx.Err() != nil {
			l.closeErr = fault.New(nd.IOTimeout, "the connection is closed, but the peer did not confirm that within %v", lingerTime)
		}
	})
}

// awaitPeersEnd returns what reads the rest of the stream. After an orderly end that looks
// for signs that the peer has not taken the Sends and Writes which have succeeded.
func (l *link) awaitPeersEnd(isOrderly bool) func(io.Reader) {
	var staged []byte
	if l.rx.buffer != nil {
		staged = slices.Clone(l.rx.buffer[l.rx.start:l.rx.end])
	}
	isOrderly = isOrderly && l.Requester.HasSent() && !l.Responder.IsRefusing()
	return func(conn io.Reader) {
		if isOrderly {
			l.closeErr = findRefusal(bufio.NewReader(io.MultiReader(bytes.NewReader(staged), conn)))
		}
		_, _ = io.Copy(io.Discard, conn)
	}
}

// findRefusal skips frames up to a Terminate or the end of the stream, and returns any loss that this shows.
func findRefusal(frames *bufio.Reader) error {
	for {
		frame, err := frames.Peek(untaggedSize)
		if err == nil && controlOf(frame).op() == opTerminate {
			if frame, err = frames.Peek(untaggedSize + terminateHeaderSize); err == nil {
				code, _ := parseTerminate(frame[untaggedSize:])
				return terminateCodes[code].refusal.FromPeer("", " ("+code.String()+")")
			}
		}
		if err == nil {
			_, err = frames.Discard(bodySize(frame) + trailerSize(bodySize(frame)))
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fault.As(nd.ConnectionAborted, "the peer went away without taking all that was sent", fault.System(err, ""))
		}
	}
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

// closeInOrder writes the farewell, closes conn's sending half, and has await read until
// the peer closes its own. Then it closes conn, which is all that it does if await is nil.
func closeInOrder(ctx context.Context, conn stream, closeWrite func(), farewell []byte, await func(io.Reader)) {
	defer conn.Close()
	defer interrupt(ctx, conn)()
	if await == nil {
		return
	}
	drained := make(chan struct{})
	go func() { // beside the write, which a peer that is itself writing may hold up
		defer close(drained)
		await(conn)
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
