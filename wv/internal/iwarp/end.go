package iwarp

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"syscall"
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
	// Sends and Writes succeed before the peer has them, so an orderly end looks for signs of their loss.
	mayLose := l.Requester.HasSent() && end.Refusal == soft.Accepted && !l.Responder.IsRefusing()
	var await func(io.Reader) error
	if !end.ByPeer {
		await = l.awaitPeersEnd(mayLose)
	} else if mayLose && nd.StatusOf(end.Late) != nd.ConnectionDisconnected {
		l.closeErr = end.Late
	}
	l.rx.release()
	l.rx.waiting.clear()
	l.tx.release()
	finish := l.socket.detach()
	l.device.lingering.Go(func() {
		defer close(l.closed)
		ctx, cancel := context.WithTimeout(l.device.open, lingerTime)
		defer cancel()
		switch err := finish(ctx, farewell, await); {
		case l.closeErr != nil: // a refusal, which says more
		case ctx.Err() != nil:
			l.closeErr = fault.New(nd.IOTimeout, "the connection is closed, but the peer did not confirm that within %v", lingerTime)
		case err != nil && mayLose:
			l.closeErr = fault.As(nd.ConnectionAborted, "the peer went away without taking all that was sent", fault.System(err, ""))
		}
	})
}

// awaitPeersEnd returns what reads the rest of the stream, and looks for a Terminate in it if told to.
func (l *link) awaitPeersEnd(findsRefusal bool) func(io.Reader) error {
	var staged []byte
	if l.rx.buffer != nil {
		staged = slices.Clone(l.rx.buffer[l.rx.start:l.rx.end])
	}
	return func(conn io.Reader) (err error) {
		if findsRefusal {
			l.closeErr, err = findRefusal(bufio.NewReader(io.MultiReader(bytes.NewReader(staged), conn)))
		}
		_, _ = io.Copy(io.Discard, conn)
		return err
	}
}

// findRefusal skips frames up to a Terminate, or up to the stream's end or its error.
func findRefusal(frames *bufio.Reader) (refusal, err error) {
	for err == nil {
		var frame []byte
		if frame, err = frames.Peek(untaggedSize); err != nil {
			break
		}
		if controlOf(frame).op() != opTerminate {
			_, err = frames.Discard(bodySize(frame) + trailerSize(bodySize(frame)))
		} else if frame, err = frames.Peek(untaggedSize + terminateHeaderSize); err == nil {
			code, _ := parseTerminate(frame[untaggedSize:])
			return terminateCodes[code].refusal.FromPeer("", " ("+code.String()+")"), nil
		}
	}
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	return nil, err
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

// closeInOrder writes the last bytes, and closes conn's sending half. It calls await to read
// until the peer has closed its half, and then closes conn. If await is nil, it only closes
// conn. It returns the socket's error, which either the read or the write gets, but not both.
func closeInOrder(ctx context.Context, conn stream, closeWrite func(), farewell []byte, await func(io.Reader) error) (err error) {
	defer conn.Close()
	defer interrupt(ctx, conn)()
	if await == nil {
		return nil
	}
	readErr := make(chan error)
	go func() { readErr <- await(conn) }() // beside the write, which a peer that is itself writing may hold up
	if len(farewell) > 0 {
		if _, err = conn.Write(farewell); errors.Is(err, syscall.EPIPE) { // the peer closed first
			err = nil
		}
	}
	closeWrite()
	return cmp.Or(<-readErr, err)
}

type stream interface {
	io.ReadWriteCloser
	SetDeadline(time.Time) error
}
