package conformance

import (
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/srq"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// A backlog is a connection on which the client's Sends wait for Receives. Behind
// them wait a Write on top of the first message, a Read of what that wrote, and a last Send.
type backlog struct {
	backlogShape
	t              *testing.T
	client, server *fixture.End
	receive        func(any, []nd.SGE) error

	source, inbox   fixture.Buffer
	patch, readBack fixture.Buffer
	// The server reads from readable into sink.
	readable, sink fixture.Buffer
}

// A backlogShape is what a test chooses of a backlog.
type backlogShape struct {
	ownQueue        bool // The server has no shared receive queue.
	count, size     int  // of the Sends that wait
	reads, readSize int  // of the server's Reads
}

func newBacklog(t *testing.T, target fixture.Target, shape backlogShape) *backlog {
	t.Helper()
	const patchSize = 8
	b := &backlog{t: t, backlogShape: shape}
	near, far := fixture.Open(t, target), fixture.Open(t, target)
	b.client = near.NewEnd(qp.Config{InitiatorQueueDepth: b.count + 4})
	if shape.ownQueue {
		b.server = far.NewEnd(qp.Config{})
		b.receive = b.server.Receive
	} else {
		shared := far.NewSRQ(srq.Config{Depth: 1})
		b.server, b.receive = far.NewEndOn(shared, qp.Config{}), shared.Receive
	}
	fixture.Join(b.client, b.server)
	b.source, b.inbox = near.Filled(1, b.count*b.size), far.Zeros(b.count*b.size)
	b.patch, b.readBack = near.Filled(2, patchSize), near.Zeros(patchSize)
	b.readable, b.sink = near.Filled(3, b.reads*b.readSize), far.Zeros(b.reads*b.readSize)

	must(t, b.receive("first", nil))
	must(t, b.client.Send("first", nil, 0))
	for i := range b.count {
		must(t, b.client.Send(i, b.source.SGEs(i*b.size, (i+1)*b.size), 0))
	}
	must(t, b.client.Write("patch", b.patch.All(), b.inbox.At(0), b.inbox.Token(), 0))
	must(t, b.client.Read("patch", b.readBack.All(), b.inbox.At(0), b.inbox.Token(), 0))
	must(t, b.client.Send("last", nil, 0))
	b.server.Expect(received("first", 0))
	return b
}

func (b *backlog) postReads() {
	b.t.Helper()
	for i := range b.reads {
		must(b.t, b.server.Read(i, b.sink.SGEs(i*b.readSize, (i+1)*b.readSize), b.readable.At(i*b.readSize), b.readable.Token(), 0))
	}
}

func (b *backlog) expectReads() {
	b.t.Helper()
	for i := range b.reads {
		b.server.Expect(done(opRead, i))
	}
	fixture.SameBytes(b.t, "what the server read", b.sink.Bytes, b.readable.Bytes)
}

// drain posts the Receives one by one, and checks that all that waited took effect in order.
func (b *backlog) drain() {
	b.t.Helper()
	fixture.SameBytes(b.t, "the inbox before any Receive", b.inbox.Bytes, make([]byte, len(b.inbox.Bytes)))
	for i := range b.count {
		must(b.t, b.receive(i, b.inbox.SGEs(i*b.size, (i+1)*b.size)))
		b.server.Expect(received(i, b.size))
	}
	must(b.t, b.receive("last", nil))
	b.server.Expect(received("last", 0))
	b.client.Expect(sent("first"))
	for i := range b.count {
		b.client.Expect(sent(i))
	}
	b.client.Expect(done(opWrite, "patch"), done(opRead, "patch"), sent("last"))
	fixture.SameBytes(b.t, "the inbox", b.inbox.Bytes, slices.Concat(b.patch.Bytes, b.source.Bytes[len(b.patch.Bytes):]))
	fixture.SameBytes(b.t, "what the client read back", b.readBack.Bytes, b.patch.Bytes)
}

// More waits here than iwarp sets aside, so its Reads may complete only after the Sends.
func TestLargeBacklogOfSendsResumesIntactBesideReads(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		if !target.Has(fixture.SendWaits) {
			return
		}
		b := newBacklog(t, target, backlogShape{count: 12, size: rounds(target, mib+1, 16*kib), reads: 6, readSize: rounds(target, 300*kib, 16*kib)})
		b.postReads()
		time.Sleep(50 * time.Millisecond) // This makes it likely that every buffer is full; either way must pass.
		b.drain()
		b.expectReads()
	})
}

// A rendezvous protocol reads from its peer before it replaces a Receive.
func TestReadsCompleteWhileThePeersSendsWait(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		if !target.Has(fixture.SendWaits) {
			return
		}
		shapes := map[string]backlogShape{
			"one Send":    {count: 1, size: 8, reads: 1, readSize: 8},
			"large Reads": {count: 1, size: 100, reads: 10, readSize: rounds(target, mib+1, 32*kib)},
			"many Sends":  {count: rounds(target, 1000, 20), size: 100, reads: 2, readSize: 5000},
			// This is just below the 4 MiB that iwarp sets aside.
			"large Send": {count: 1, size: rounds(target, 4*mib-64*kib, 128*kib), reads: 2, readSize: 5000},
			// These Sends wait only about a second, so there is little to do meanwhile.
			"own queue": {ownQueue: true, count: 2, size: 100, reads: 1, readSize: 100},
		}
		if target.Transport == fixture.SharedMem {
			shapes["more than iwarp sets aside"] = backlogShape{count: 3, size: 3 * mib, reads: 2, readSize: mib}
		}
		for name, shape := range shapes {
			t.Run(name, func(t *testing.T) {
				b := newBacklog(t, target, shape)
				b.postReads()
				b.expectReads()
				b.drain()
				fixture.Ping(b.server, b.client)
			})
		}
	})
}

func TestFlagThatIsReadShowsThatTheWriteBeforeItHasLanded(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		if !target.Has(fixture.WritesPrecedeResponses) {
			return
		}
		near, far := fixture.Open(t, target), fixture.Open(t, target)
		shared := far.NewSRQ(srq.Config{Depth: 1})
		client, server := near.NewEnd(qp.Config{}), far.NewEndOn(shared, qp.Config{})
		fixture.Join(client, server)
		data, flag := near.Filled(1, 8), near.Zeros(8)
		inbox, seen := far.Zeros(8), far.Zeros(8)
		receive := sync.OnceValue(fixture.Go(t, func() error {
			time.Sleep(200 * time.Millisecond)
			return shared.Receive(nil, nil)
		}))
		if !target.Has(fixture.SendWaits) {
			must(t, receive())
		}

		must(t, client.Send(nil, nil, 0))
		must(t, client.Write(nil, data.All(), inbox.At(0), inbox.Token(), 0))
		client.Expect(sent(nil), done(opWrite, nil))
		atomic.StoreUint64(flag.Word(0), 1)
		must(t, server.Read(nil, seen.All(), flag.At(0), flag.Token(), 0))
		server.Expect(done(opRead, nil))
		fixture.Equal(t, "the flag and the data", []uint64{seen.Old(0), inbox.Load(0)}, []uint64{1, data.Old(0)})
		must(t, receive())
	})
}
