package conformance

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/srq"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// The plain program is what a new user writes. It posts with no flags and one
// SGE, has one completion queue for both directions, polls it for 32 results at
// a time, and replaces each Receive before it replies. This file has the program,
// and sweep_test.go has what it sends.

const (
	plainBatch   = 32
	plainContext = "plain"
	// guardSize bytes of guardByte lie on each side of every payload that arrives.
	guardSize, guardByte = 64, 0xa5
	// Payloads begin at each offset below this one, so that they have every alignment.
	alignments = 16
)

// A plainMessage is a Send, and the Write and Read that may precede it.
type plainMessage struct {
	payload []byte
	// written, unless it is empty, is written to the peer and read back.
	written []byte
	// after is how many of the peer's messages must have arrived before this one is posted.
	after int
}

// A plainRequest is one post. The payload of a Read is what it must fetch.
type plainRequest struct {
	kind    nd.RequestType
	payload []byte
	message int
}

// A plainConfig describes both ends of a plain program.
type plainConfig struct {
	depth int  // of each queue
	srq   bool // Receives go to a shared receive queue.
	alloc bool // The memory that the peer writes to comes from mr.Alloc.
}

// A plainEnd is one end of the plain program. Each of its buffers has as many
// slots as a queue is deep, and uses them in turn.
type plainEnd struct {
	*fixture.End
	peer            *plainEnd
	depth, slotSize int
	postReceive     func(any, []nd.SGE) error

	outgoing []plainMessage
	requests []plainRequest

	inbox, outbox, exposed fixture.Buffer
	exposedImage           []byte // what exposed must hold

	posted, completed, arrived int
}

// runPlain runs the two ends, each on a goroutine, until both have all their results.
func runPlain(t *testing.T, target fixture.Target, config plainConfig, fromClient, fromServer []plainMessage) {
	t.Helper()
	longest := 0
	for _, m := range fromClient {
		longest = max(longest, len(m.payload), len(m.written))
	}
	client, server := newPlainEnd(t, target, config, longest, fromClient), newPlainEnd(t, target, config, longest, fromServer)
	client.peer, server.peer = server, client
	for i := range config.depth {
		must(t, client.receive(i))
		must(t, server.receive(i))
	}
	fixture.Join(client.End, server.End)

	ctx, stop := context.WithCancel(fixture.Context(t))
	defer stop()
	outcomes := make(chan error, 2)
	for name, e := range map[string]*plainEnd{"client": client, "server": server} {
		go func() {
			err := e.run(ctx)
			if err != nil {
				err = fmt.Errorf("the %s, after %d results of %d posts and %d messages: %w; its Err is %v", name, e.completed, e.posted, e.arrived, err, e.Err()) //nolint:errorlint // Err may be nil
				stop()
			}
			outcomes <- err
		}()
	}
	must(t, errors.Join(<-outcomes, <-outcomes))
	client.ExpectNothing()
	server.ExpectNothing()
}

func newPlainEnd(t *testing.T, target fixture.Target, config plainConfig, longest int, outgoing []plainMessage) *plainEnd {
	e := &plainEnd{depth: config.depth, slotSize: alignments + longest + 2*guardSize, outgoing: outgoing}
	for i, m := range outgoing {
		if len(m.written) > 0 {
			e.requests = append(e.requests, plainRequest{opWrite, m.written, i}, plainRequest{opRead, m.written, i})
		}
		e.requests = append(e.requests, plainRequest{opSend, m.payload, i})
	}
	size := e.depth * e.slotSize
	exposed := memoryFor(t, size, config.alloc)

	node := fixture.Open(t, target)
	queue := node.NewCQ(2 * e.depth)
	pairConfig := qp.Config{ReceiveCQ: queue, InitiatorCQ: queue, ReceiveQueueDepth: e.depth, InitiatorQueueDepth: e.depth, Context: plainContext}
	if config.srq {
		shared := node.NewSRQ(srq.Config{Depth: e.depth})
		e.End, e.postReceive = node.NewEndOn(shared, pairConfig), shared.Receive
	} else {
		e.End = node.NewEnd(pairConfig)
		e.postReceive = e.Receive
	}
	e.inbox, e.outbox, e.exposed = node.Zeros(size), node.Zeros(size), node.Register(exposed, fixture.AllRights)
	e.exposedImage = make([]byte, size)
	return e
}

// memoryFor returns zeros from mr.Alloc or from the heap. It must be called
// before the adapter is opened, so that they are freed after it has closed.
func memoryFor(t *testing.T, size int, alloc bool) []byte {
	t.Helper()
	if !alloc {
		return make([]byte, size)
	}
	block, err := mr.Alloc(size)
	must(t, err)
	t.Cleanup(func() { must(t, mr.Free(block)) })
	return block
}

// offset returns where the payload of the i-th use of a buffer begins.
func (e *plainEnd) offset(i int) int { return i%e.depth*e.slotSize + guardSize + i/3%alignments }

func (e *plainEnd) run(ctx context.Context) error {
	var poller busyPoller
	for e.completed < len(e.requests) || e.arrived < len(e.peer.outgoing) {
		for e.mayPost() {
			if err := e.post(); err != nil {
				return err
			}
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		for _, result := range poller.poll(e.End) {
			take := e.takeCompletion
			if result.RequestType == opReceive {
				take = e.takeMessage
			}
			if err := take(result); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *plainEnd) mayPost() bool {
	return e.posted < min(len(e.requests), e.completed+e.depth) && e.outgoing[e.requests[e.posted].message].after <= e.arrived
}

func (e *plainEnd) post() error {
	i := e.posted
	e.posted++
	request, at := e.requests[i], e.offset(i)
	sge := e.outbox.SGEs(at, at+len(request.payload))
	if request.kind == opRead {
		fillGuarded(e.outbox.Bytes, at, len(request.payload))
	} else {
		copy(sge[0].Buffer, request.payload)
	}
	if request.kind == opSend {
		return e.Send(i, sge, 0)
	}
	return access(e.End, request.kind, i, sge, e.peer.exposed.At(e.offset(request.message)), e.peer.exposed.Token())
}

// receive posts the Receive for the peer's i-th message, if there is one. Every
// other Receive has room to spare.
func (e *plainEnd) receive(i int) error {
	if i >= len(e.peer.outgoing) {
		return nil
	}
	at, size := e.offset(i), len(e.peer.outgoing[i].payload)
	fillGuarded(e.inbox.Bytes, at, size)
	return e.postReceive(i, e.inbox.SGEs(at, at+size+i%2*guardSize))
}

func (e *plainEnd) takeCompletion(result nd.Result) error {
	i := e.completed
	if i == e.posted {
		return fmt.Errorf("no request is outstanding, but there is the result %+v", result)
	}
	request, at := e.requests[i], e.offset(i)
	if err := checkPlainResult(result, done(request.kind, i)); err != nil {
		return err
	}
	if request.kind == opRead {
		if err := checkGuarded(e.outbox.Bytes, at, request.payload); err != nil {
			return fmt.Errorf("a Read: %w", err)
		}
	}
	// The buffer is the program's again, so this must not reach the peer.
	fillGuarded(e.outbox.Bytes, at, len(request.payload))
	e.completed++
	return nil
}

func (e *plainEnd) takeMessage(result nd.Result) error {
	i := e.arrived
	if i == len(e.peer.outgoing) {
		return fmt.Errorf("no Receive is outstanding, but there is the result %+v", result)
	}
	message, at := e.peer.outgoing[i], e.offset(i)
	if err := checkPlainResult(result, received(i, len(message.payload))); err != nil {
		return err
	}
	if err := checkGuarded(e.inbox.Bytes, at, message.payload); err != nil {
		return fmt.Errorf("a message: %w", err)
	}
	if len(message.written) > 0 {
		copy(e.exposedImage[at:], message.written)
		from, to := at-guardSize, at+len(message.written)+guardSize
		if !bytes.Equal(e.exposed.Bytes[from:to], e.exposedImage[from:to]) {
			return fmt.Errorf("the Write of %d bytes before a message is not in place, or has changed other bytes", len(message.written))
		}
	}
	e.arrived++
	return e.receive(i + e.depth)
}

func checkPlainResult(got, wanted nd.Result) error {
	wanted.QueuePairContext = plainContext
	if got != wanted {
		return fmt.Errorf("got the result %+v, want %+v", got, wanted)
	}
	return nil
}

// fillGuarded sets size bytes at an offset, and the guards around them, to guardByte.
func fillGuarded(buffer []byte, at, size int) {
	fill(buffer[at-guardSize:at+size+guardSize], guardByte)
}

func fill(buffer []byte, value byte) {
	buffer[0] = value
	for filled := 1; filled < len(buffer); filled *= 2 {
		copy(buffer[filled:], buffer[:filled])
	}
}

var intactGuard = bytes.Repeat([]byte{guardByte}, guardSize)

func checkGuarded(buffer []byte, at int, payload []byte) error {
	before, got, after := buffer[at-guardSize:at], buffer[at:][:len(payload)], buffer[at+len(payload):][:guardSize]
	if !bytes.Equal(before, intactGuard) || !bytes.Equal(after, intactGuard) {
		return fmt.Errorf("the guards around %d bytes are %x and %x", len(payload), before, after)
	}
	if bytes.Equal(got, payload) {
		return nil
	}
	first := 0
	for first < len(got) && got[first] == payload[first] {
		first++
	}
	return fmt.Errorf("%d bytes differ first at %d: got %.16x, want %.16x", len(payload), first, got[first:], payload[first:])
}

// A busyPoller calls GetResults and never asks to be notified.
type busyPoller struct {
	results    [plainBatch]nd.Result
	emptyPolls int
}

// poll polls the end's receive completion queue once.
func (p *busyPoller) poll(e *fixture.End) []nd.Result {
	n := e.ReceiveCQ.GetResults(p.results[:])
	if n > 0 {
		p.emptyPolls = 0
	} else {
		p.emptyPolls++
		yieldSometimes(p.emptyPolls)
	}
	return p.results[:n]
}

// yieldSometimes lets others run after many empty polls, in case the peer or Go's
// poller needs this processor.
func yieldSometimes(emptyPolls int) {
	const pollsPerYield, pollsPerSleep = 64, 4096
	switch {
	case emptyPolls%pollsPerSleep == 0:
		time.Sleep(time.Microsecond)
	case emptyPolls%pollsPerYield == 0:
		runtime.Gosched()
	}
}
