package shm

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

const blockSize = 3<<20 + 100

// alloc must come before the adapter is opened, so that it is freed after.
func alloc(t *testing.T, seed int) []byte {
	block, err := mr.Alloc(blockSize)
	fixture.Must(t, err)
	t.Cleanup(func() { fixture.Must(t, mr.Free(block)) })
	copy(block, fixture.Pattern(seed, blockSize))
	return block
}

// borrow uses the token once, and maps the block that it is then offered.
func (p *rawPeer) borrow(granted fixture.Buffer) (index int, memory []byte) {
	p.write(granted.At(0), granted.Token(), string(granted.Bytes[:1]))
	offer, file := p.hear()
	fixture.Equal(p.t, "the offer's type", offer[0], 'L')
	fixture.Equal(p.t, "its address and size", []uint64{le.Uint64(offer[16:]), le.Uint64(offer[24:])}, []uint64{granted.At(0), blockSize})
	fixture.Equal(p.t, "its serial number", p.word(theirSide+loansAt+8*int(offer[1])).Load(), le.Uint64(offer[8:]))
	return int(offer[1]), p.mapFile(file, blockSize)
}

func TestOnlyAnAllocationThatIsGrantedInFullIsLent(t *testing.T) {
	block, other := alloc(t, 1), alloc(t, 2)
	end := newEnd(t)
	p := join(t, end)
	for _, part := range [][]byte{block[1:], block[:blockSize-1], make([]byte, blockSize)} {
		granted := end.Register(part, nd.MRAllowRemoteWrite)
		p.write(granted.At(0), granted.Token(), "x")
	}
	_, memory := p.borrow(end.Register(other, nd.MRAllowRemoteWrite)) // the first offer to come
	memory[blockSize-1]++
	fixture.SameBytes(t, "the mapping", memory, other)
}

func TestAGrantToReadIsLentReadOnly(t *testing.T) {
	block := alloc(t, 1)
	end := newEnd(t)
	p := join(t, end)
	granted := end.Register(block, nd.MRAllowRemoteRead)
	p.put(requests, recordRead|recordLast, 0, targetBody(granted.At(0), granted.Token(), 1), nil)
	_, file := p.hear()
	if _, err := unix.Mmap(file, 0, blockSize, unix.PROT_WRITE, unix.MAP_SHARED); !errors.Is(err, unix.EACCES) {
		t.Fatalf("mapping the loan for writing: got %v, want EACCES", err)
	}
}

func TestTakingBackAGrantThatAStoppedPeerHoldsMovesTheBuffer(t *testing.T) {
	for name, takeBack := range map[string]func(*fixture.End, fixture.Buffer) error{
		"Deregister": func(_ *fixture.End, b fixture.Buffer) error { return b.Region.Deregister() },
		"after Close": func(e *fixture.End, b fixture.Buffer) error {
			return errors.Join(e.Close(), b.Region.Deregister())
		},
	} {
		t.Run(name, func(t *testing.T) {
			block := alloc(t, 1)
			end := newEnd(t)
			p := join(t, end)
			granted := end.Register(block, nd.MRAllowRemoteWrite)
			index, memory := p.borrow(granted)
			p.beginCopy(index, 0) // and there it stops

			fixture.Must(t, takeBack(end, granted))
			fixture.Equal(t, "the loan", p.word(theirSide+loansAt+8*index).Load(), 0)
			copy(memory, bytes.Repeat([]byte{0xee}, chunkSize))
			fixture.SameBytes(t, "the buffer", block, fixture.Pattern(1, blockSize))
			block[5] = 1
			fixture.Equal(t, "what the peer sees of a later store", memory[5], 0xee)
			fixture.Want(t, mr.CheckDirectAccess(block), nd.NotSupported, "a peer stopped")
		})
	}
}

// lent returns a pair whose client has mapped a block of the server's.
func lent(t *testing.T, flags nd.MRFlags) (client, server *fixture.End, remote fixture.Buffer) {
	block := alloc(t, 1)
	client, server = fixture.Pair(t, target, qp.Config{})
	remote, scratch := server.Register(block, flags), client.Zeros(1)
	mappings := func() int {
		maps, err := os.ReadFile("/proc/self/maps")
		fixture.Must(t, err)
		return bytes.Count(maps, []byte("netdirect-alloc"))
	}
	own := mappings()
	fixture.Must(t, client.Read(nil, scratch.All(), remote.At(0), remote.Token(), 0))
	fixture.Must(t, client.Next(nd.RequestTypeRead).Err())
	fixture.Eventually(t, func() error {
		if mappings() == own {
			return errors.New("the client has not mapped the block")
		}
		return nil
	})
	return client, server, remote
}

func TestDirectCopiesMoveEveryByteAndStayInOrder(t *testing.T) {
	client, server, remote := lent(t, nd.MRAllowRemoteWrite|nd.MRAllowRemoteRead)
	source, sink := client.Filled(2, blockSize-7), client.Zeros(blockSize)
	fixture.Must(t, server.Receive(nil, remote.SGEs(0, 100)))

	// The Send goes through the ring, and the Write must land on top of it.
	fixture.Must(t, client.Send(nil, client.Filled(3, 100).All(), nd.OpSilentSuccess|nd.OpDefer))
	fixture.Must(t, client.Write(nil, source.SGEs(0, 1, 1<<20+5, blockSize-7), remote.At(7), remote.Token(), nd.OpSilentSuccess|nd.OpDefer))
	fixture.Must(t, client.Read("read", sink.SGEs(0, 3, 2<<20, blockSize), remote.At(0), remote.Token(), 0))
	client.Expect(fixture.Done(nd.RequestTypeRead, "read"))
	want := slices.Concat(fixture.Pattern(3, 100)[:7], source.Bytes)
	fixture.SameBytes(t, "the block", remote.Bytes, want)
	fixture.SameBytes(t, "what was read back", sink.Bytes, want)
}

func TestABorrowerIsRefusedWhatTheRingWouldRefuse(t *testing.T) {
	for name, c := range map[string]struct {
		flags  nd.MRFlags
		offset int
		revoke bool
	}{
		"past the end":     {flags: nd.MRAllowRemoteWrite, offset: blockSize - 4},
		"before the start": {flags: nd.MRAllowRemoteWrite, offset: -1},
		"without rights":   {},
		"after Deregister": {flags: nd.MRAllowRemoteWrite, revoke: true},
	} {
		t.Run(name, func(t *testing.T) {
			client, _, remote := lent(t, c.flags|nd.MRAllowRemoteRead)
			address, token := remote.At(0)+uint64(c.offset), remote.Token()
			if c.revoke {
				fixture.Must(t, remote.Region.Deregister())
			}
			fixture.Must(t, client.Write("write", client.Filled(2, 8).All(), address, token, 0))
			client.Expect(fixture.Failed(nd.RequestTypeWrite, "write", nd.AccessViolation))
			fixture.SameBytes(t, "the block", remote.Bytes, fixture.Pattern(1, blockSize))
		})
	}
}
