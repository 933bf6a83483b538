package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/cq"
	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/samples/internal/cli"
	"github.com/netdirect-go/netdirect/samples/internal/greeting"
)

const (
	sourceBuffers = credits
	// The replies that can be outstanding: one for each buffer, one for each credit, and the
	// final one.
	replyDepth = sourceBuffers + credits + 1
)

// A sender sends one file.
type sender struct {
	loop
	link
	queue    *cq.CompletionQueue
	source   *ring  // the receiver Reads these
	input    *input // the goroutine that fills a piece has it meanwhile
	progress *progress

	credits   int
	next      *message // waits for a credit
	lent      int      // source buffers that the receiver has yet to Read
	piece     []byte   // the source buffer that is being filled or sent
	reading   bool     // a goroutine fills it
	exhausted bool     // the input has ended
}

func send(ctx context.Context, o options) error {
	input, err := openInput(ctx, o.file)
	if err != nil {
		return err
	}
	defer input.file.Close()
	local, err := adapter.ResolveAddress(o.address.Addr())
	if err != nil {
		return err
	}
	a, err := adapter.Open(local, adapter.WithProvider(o.provider))
	if err != nil {
		return err
	}
	defer a.Close() // and with it all that it created

	s := &sender{input: input, credits: credits, next: &message{kind: kindOpen, length: uint64(input.withheld()), body: []byte(o.name)}}
	if err := s.prepare(a); err != nil {
		return err
	}
	if err := s.connect(ctx, o); err != nil {
		return err
	}
	start := time.Now()
	s.progress = newProgress(os.Stderr, input.size())
	s.watch(s.queue, s.complete)
	s.advance()
	err = s.run(ctx)
	if s.progress.erase(); err != nil {
		return err
	}
	fmt.Printf("Sent %q: %d bytes, CRC32C %08x, %s/s on %s\n",
		o.name, input.length, input.checksum, inUnits(float64(input.length)/time.Since(start).Seconds()), a.Provider())
	return nil
}

func (s *sender) prepare(a *adapter.Adapter) (err error) {
	if s.queue, err = a.CreateCompletionQueue(cq.Config{Depth: replyDepth + initiatorDepth}); err != nil {
		return err
	}
	s.pair, err = a.CreateQueuePair(qp.Config{
		ReceiveCQ: s.queue, InitiatorCQ: s.queue, ReceiveQueueDepth: replyDepth, InitiatorQueueDepth: initiatorDepth,
	})
	if err != nil {
		return err
	}
	if s.connector, err = a.CreateConnector(); err != nil {
		return err
	}
	// On shm, a Read of memory from mr.Alloc is one copy. The memory is never freed, because a
	// read of standard input into it cannot be canceled.
	pieces, err := mr.Alloc(sourceBuffers * pieceSize)
	if err != nil {
		return err
	}
	if s.source, err = newRing(a, pieces, pieceSize, nd.MRAllowRemoteRead); err != nil {
		return err
	}
	if s.outbox, err = newRing(a, make([]byte, initiatorDepth*messageSize), messageSize, 0); err != nil {
		return err
	}
	inbox, err := newRing(a, make([]byte, replyDepth*replySize), replySize, nd.MRAllowLocalWrite)
	for i := 0; i < replyDepth && err == nil; i++ {
		sge := inbox.next()
		err = s.pair.Receive(&sge, []nd.SGE{sge})
	}
	return err
}

// connect blocks, since there is nothing else to do yet.
func (s *sender) connect(ctx context.Context, o options) error {
	err := s.connector.Connect(ctx, s.pair, o.address, cm.Params{InboundReadLimit: credits, PrivateData: []byte(ourGreeting)})
	data, _ := s.connector.GetPrivateData() // there is none unless a listener answered
	answer := strings.TrimRight(string(data), "\x00")
	switch {
	case err != nil && answer != "":
		return fmt.Errorf("the receiver says %q: %w", answer, err)
	case err != nil:
		return err
	}
	if _, err := greeting.Cut(data, ourGreeting, greeting.Server); err != nil {
		return err
	}
	return s.connector.CompleteConnect(ctx)
}

// advance does all the work that the credits and buffers allow. Every event handler ends by
// calling it.
func (s *sender) advance() {
	if s.next != nil && s.credits > 0 && s.hasRoom(1) {
		if err := s.send(*s.next, 0); err != nil {
			s.stop(err)
		}
		s.next, s.credits = nil, s.credits-1
	}
	if s.next != nil || s.reading || s.exhausted || s.lent == sourceBuffers {
		return
	}
	if s.piece == nil {
		s.piece = s.source.next().Buffer
	}
	s.reading = true
	go func(piece []byte) { // a pipe may stay silent for long, and the loop must go on
		n, err := io.ReadAtLeast(s.input, piece, 1)
		s.post(func() { s.filled(piece[:n], err) })
	}(s.piece)
}

// filled turns a piece of the input into the next message.
func (s *sender) filled(piece []byte, err error) {
	s.reading = false
	s.progress.show(s.input.length)
	switch {
	case errors.Is(err, io.EOF):
		s.next, s.exhausted = &message{kind: kindDone, length: s.input.length, checksum: s.input.checksum}, true
	case err != nil:
		s.stop(err)
		return
	case len(piece) <= eagerLimit:
		s.next = &message{kind: kindEager, body: piece}
	default:
		token := s.source.region.GetRemoteToken()
		s.next = &message{kind: kindRendezvous, length: uint64(len(piece)), address: mr.Address(piece), token: token}
		s.piece, s.lent = nil, s.lent+1
	}
	s.advance()
}

func (s *sender) complete(result nd.Result) {
	switch {
	case result.RequestType == nd.RequestTypeSend:
		s.posted-- // a failure also cancels the Receives, after any final reply
	case result.Status != nd.Success:
		s.stop(fmt.Errorf("the receiver went away before it confirmed the file: %w", s.pair.Err()))
	default:
		sge := result.RequestContext.(*nd.SGE)
		err := s.heed(sge.Buffer[:result.BytesTransferred])
		if err == nil {
			err = s.pair.Receive(sge, []nd.SGE{*sge})
		}
		if err != nil {
			s.stop(err)
		}
	}
	if !s.stopped {
		s.advance()
	}
}

func (s *sender) heed(reply []byte) error {
	switch m, err := parseMessage(reply); {
	case err != nil:
		return err
	case m.kind == kindFetched && s.lent > 0:
		s.lent--
	case m.kind == kindCredit && s.credits < credits:
		s.credits++
	case m.kind == kindStored && s.exhausted:
		s.stop(nil)
	case m.kind == kindFailed:
		return cli.Errorf(nd.RemoteError, "the receiver says: %s", printable(string(m.body)))
	default:
		return violation("a reply of kind %d came out of turn", m.kind)
	}
	return nil
}
