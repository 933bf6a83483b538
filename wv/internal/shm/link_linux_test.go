package shm

import (
	"bytes"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/internal/base/sharedmem"
	core "github.com/netdirect-go/netdirect/internal/core/device"
	"github.com/netdirect-go/netdirect/internal/core/memory"
	"github.com/netdirect-go/netdirect/internal/core/queue"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/soft"
)

const (
	testMemory = 3 * ringSize
	testDepth  = 16
	patience   = 2 * time.Minute // only turns a hang into a failure
)

// An end is one side of a connection, with one registered buffer.
type end struct {
	*queue.Pair
	t      *testing.T
	cq     *queue.CompletionQueue
	link   *link
	memory []byte
	key    wv.Key
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// connect returns both ends, and the file of their shared memory.
func connect(t *testing.T) (a, b *end, file int) {
	file, err := sharedmem.NewFile("test", areaSize)
	must(t, err)
	t.Cleanup(func() { _ = unix.Close(file) })
	sockets, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	must(t, err)
	return newEnd(t, connectorRole, file, sockets[0]), newEnd(t, acceptorRole, file, sockets[1]), file
}

type silentWatcher struct{}

func (silentWatcher) Stopping(error) {}
func (silentWatcher) Ended(error)    {}

func newEnd(t *testing.T, r role, file, socket int) *end {
	adapter, err := core.Open(New(), netip.MustParseAddr("127.0.0.1"), wv.Options{})
	must(t, err)
	t.Cleanup(func() { must(t, adapter.Close()) })
	e := &end{t: t, memory: make([]byte, testMemory)}
	region, err := adapter.Device.Register(e.memory, nd.MRAllowRemoteRead|nd.MRAllowRemoteWrite)
	must(t, err)
	e.key = region.LocalKey()
	e.cq, err = queue.NewCompletionQueue(adapter, 2*testDepth, nd.Affinity{})
	must(t, err)
	e.Pair, err = queue.NewPair(adapter, queue.PairConfig{
		ReceiveCQ: e.cq, InitiatorCQ: e.cq, ReceiveDepth: testDepth, InitiatorDepth: testDepth, MaxReceiveSge: 2, MaxInitiatorSge: 2,
		MaxReadSge: 2, MaxTransferLength: testMemory,
	})
	must(t, err)

	socketFile := os.NewFile(uintptr(socket), "socket")
	defer socketFile.Close()
	conn, err := net.FileConn(socketFile)
	must(t, err)
	shared, err := mapArea(file)
	must(t, err)
	pair, err := e.Claim(silentWatcher{})
	must(t, err)
	must(t, soft.Of(pair).Attach(wv.Terms{Inbound: 4, Outbound: 4}, func() (_ soft.Link, err error) {
		e.link, err = newLink(adapter.Device.(*device), soft.Of(pair), conn, shared, r)
		return e.link, err
	}))
	e.BeginEstablishing(4)
	e.Establish()
	return e
}

// sges describes size bytes at an offset, in two parts.
func (e *end) sges(offset, size int) []nd.SGE {
	token, part := nd.LocalToken(e.key), e.memory[offset:][:size]
	return []nd.SGE{{Buffer: part[:size/3], MemoryRegionToken: token}, {Buffer: part[size/3:], MemoryRegionToken: token}}
}

// await takes count results, while the peer is polled too.
func (e *end) await(count int, peer *end) {
	e.t.Helper()
	var results [1]nd.Result
	for deadline := time.Now().Add(patience); count > 0; peer.cq.GetResults(nil) {
		taken, _ := e.cq.GetResults(results[:])
		count -= taken
		if results[0].Status != nd.Success || time.Now().After(deadline) {
			e.t.Fatalf("%d results are missing, and the last is %+v: %v", count, results[0], e.Err())
		}
	}
}

// transfer copies parts of e's memory to the same places in the peer's, or back.
func (e *end) transfer(op wv.Opcode, peer *end, sizes ...int) {
	e.t.Helper()
	offset := 0
	for _, size := range sizes {
		if op == wv.OpSend {
			must(e.t, peer.Receive(nil, peer.sges(offset, size)))
			must(e.t, e.Send(nil, e.sges(offset, size), 0))
		} else {
			must(e.t, e.Access(op, nil, e.sges(offset, size), 0, cpu.Address(peer.memory[offset:]), memory.Token(peer.key), 0))
		}
		offset += size
	}
	e.await(len(sizes), peer)
	if op == wv.OpSend {
		peer.await(len(sizes), e)
	}
	if !bytes.Equal(e.memory[:offset], peer.memory[:offset]) {
		e.t.Fatalf("the data of %v requests of the sizes %v differs", op, sizes)
	}
}

func TestBurstsOfAnySizesArriveIntactOverManyLaps(t *testing.T) {
	a, b, _ := connect(t)
	source := rand.NewChaCha8([32]byte{1})
	random := rand.New(source)
	for range 600 {
		sizes, total := make([]int, 1+random.IntN(testDepth)), 0
		for i := range sizes {
			sizes[i] = min(random.IntN(1<<random.IntN(21)), testMemory-total)
			total += sizes[i]
		}
		_, _ = source.Read(a.memory[:total])
		a.transfer([]wv.Opcode{wv.OpSend, wv.OpWrite, wv.OpRead}[random.IntN(3)], b, sizes...)
		a, b = b, a
	}
}

// heldBytes returns the size of the file's pages.
func heldBytes(t *testing.T, file int) int64 {
	var stat unix.Stat_t
	must(t, unix.Fstat(file, &stat))
	return stat.Blocks * 512
}

func TestLightTrafficTouchesFewPagesAndHeavyTrafficGivesThemBack(t *testing.T) {
	few := int64(64<<10 + 6*os.Getpagesize())
	a, b, file := connect(t)
	for range 4 * ringSize / 500 {
		a.transfer(wv.OpSend, b, 500)
	}
	if held := heldBytes(t, file); held > few {
		t.Fatalf("small messages, one at a time, have touched %d bytes", held)
	}
	a.transfer(wv.OpSend, b, testMemory)
	a.transfer(wv.OpRead, b, testMemory)
	for deadline := time.Now().Add(patience); heldBytes(t, file) > few; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("an idle connection holds %d bytes", heldBytes(t, file))
		}
	}
	a.transfer(wv.OpSend, b, 8, testMemory-8)
}

func TestAnOldPayloadIsNeverTakenForARecord(t *testing.T) {
	a, b, _ := connect(t)
	// The payload lies from the ring's second line on. Each of its lines is made
	// to look like a record of the next lap.
	size := lightLap
	for at := 0; at < size; at += lineSize {
		le.PutUint64(a.memory[at:], uint64(tagOf(uint64(ringSize+lineSize+at)))|uint64(lastFlag|kindMask)<<32)
	}
	a.transfer(wv.OpSend, b, size)
	for range 2 * polledLap / lineSize {
		a.transfer(wv.OpSend, b, 1)
	}
	if position := b.link.readers[requests].position.Load(); position < int64(ringSize+size) {
		t.Fatalf("the reader is at %d, and has not passed the old payload", position)
	}
}

// An acknowledgement that is read once its stream has given up would wake nobody.
func TestResponsesLeaveTheRequestsAcknowledgementForTheNextPass(t *testing.T) {
	a, b, _ := connect(t)
	reader, writer := a.link, b.link
	must(t, b.Send(nil, b.sges(0, testMemory), 0))
	writer.pair.Serve(func() {
		must(t, a.Receive(nil, a.sges(0, testMemory)))
		must(t, a.Access(wv.OpRead, nil, a.sges(0, testMemory), 0, cpu.Address(b.memory), memory.Token(b.key), 0))
		reader.pair.Serve(func() {
			writer.Poll() // fills both rings
			for reader.Poll() {
				continue
			}
			writer.transmitResponses()
			if !writer.hasAwaitedAcks(false) {
				t.Error("the Send has room again, and nothing says so")
			}
		})
	})
	b.await(1, a)
	a.await(2, b)
}

func TestAFarewellThatIsNoticedLateLosesNoSend(t *testing.T) {
	const count = 10
	a, b, _ := connect(t)
	for range count {
		must(t, b.Receive(nil, b.sges(0, 8)))
	}
	b.link.pair.Serve(func() {
		for range count {
			must(t, a.Send(nil, a.sges(0, 8), 0))
		}
		b.link.establish()
		b.link.isPolled = true                        // so the pass stops after the first record,
		a.link.mine.farewell.Store(uint64(endedFlag)) // and sees this as it wakes the peer
	})
	b.await(count, a)
}

// A link that awaited an acknowledgement which no pass reads would never get to sleep.
func TestALongResponseLeavesNoAcknowledgementAwaited(t *testing.T) {
	a, b, _ := connect(t)
	b.link.pair.Serve(func() {
		must(t, a.Access(wv.OpRead, nil, a.sges(0, ringSize+maxFragment), 0, cpu.Address(b.memory), memory.Token(b.key), 0))
		a.link.pair.Serve(func() {
			w := &b.link.writers[responses]
			b.link.Poll() // fills the ring
			a.link.mine.acknowledged[responses] = w.produced / 2
			b.link.Poll() // sends the rest
			if b.link.Responder.HasResponses() || w.awaitsAcks() {
				t.Errorf("responses are left: %v; an acknowledgement is awaited: %v", b.link.Responder.HasResponses(), w.awaitsAcks())
			}
		})
	})
}

func TestTheLayoutsHaveTheirSizes(t *testing.T) {
	for name, sizes := range map[string][2]uintptr{
		"a record":                {unsafe.Sizeof(record{}), lineSize},
		"an area":                 {unsafe.Sizeof(area{}), 2112 << 10},
		"a side":                  {unsafe.Sizeof(side{}), 1024},
		"what precedes the rings": {unsafe.Offsetof(area{}.rings), 64 << 10},
	} {
		if sizes[0] != sizes[1] {
			t.Errorf("%s has %d bytes, want %d", name, sizes[0], sizes[1])
		}
	}
}
