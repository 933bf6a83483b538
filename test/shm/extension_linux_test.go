package shm

import (
	"encoding/binary"
	"math/bits"
	"testing"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestAScriptedPeersAtomicsAndImmediateDataAreUnderstood(t *testing.T) {
	end := newEnd(t)
	exposed, old := end.Register(make([]byte, 16), fixture.AtomicRights), end.Zeros(8)
	fixture.Must(t, end.Receive("in", nil))
	p := join(t, end)

	p.put(requests, recordAdd|recordLast, 0, atomicBody(exposed.At(0), exposed.Token(), 5, 0), nil)
	p.put(requests, recordSwap|recordLast, 0, atomicBody(exposed.At(0), exposed.Token(), 9, 5), nil)
	for _, want := range []uint64{0, 5} {
		header, _, _, data := p.take(responses)
		fixture.Equal(t, "the response", []uint64{header, binary.NativeEndian.Uint64(data)}, []uint64{recordResponse | recordLast | 8<<recordLengthShift, want})
	}
	fixture.Equal(t, "the word", exposed.Load(0), 9)

	p.put(requests, recordImmediate|2<<recordLengthShift, 0, immediateBody(exposed.At(8), exposed.Token(), 5, 77, 5), []byte("he"))
	p.put(requests, recordImmediate|recordLast|3<<recordLengthShift, 0, immediateBody(exposed.At(10), exposed.Token(), 3, 77, 5), []byte("llo"))
	end.Expect(fixture.ReceivedImmediate("in", 5, 77))
	fixture.SameBytes(t, "what was written", exposed.Bytes[8:13], []byte("hello"))

	fixture.Must(t, end.WriteWithImmediate("write", exposed.SGEs(8, 13), 0x1000, 7, 78, nd.OpSendAndSolicitEvent))
	fixture.Must(t, end.CompareAndSwap("swap", old.All(), 0x2000, 7, 1, 2, 0))
	header, _, head, _ := p.take(requests)
	fixture.Equal(t, "the Write's header", header, recordImmediate|recordLast|recordSolicited|5<<recordLengthShift)
	fixture.SameBytes(t, "the Write", head[:29], append(immediateBody(0x1000, 7, 5, 78, 5), "hello"...))
	header, _, head, _ = p.take(requests)
	fixture.Equal(t, "the atomic's header", header, recordSwap|recordLast)
	fixture.SameBytes(t, "the atomic", head[:32], atomicBody(0x2000, 7, 2, 1))
	p.put(responses, recordResponse|recordLast|8<<recordLengthShift, p.read[requests], nil, binary.NativeEndian.AppendUint64(nil, 42))
	end.Expect(fixture.Done(nd.RequestTypeWrite, "write"), fixture.Done(nd.RequestTypeCompareAndSwap, "swap"))
	fixture.Equal(t, "the old value", old.Old(0), 42)

	p.put(requests, recordAdd|recordLast, 0, atomicBody(exposed.At(4), exposed.Token(), 1, 0), nil)
	fixture.Want(t, end.AwaitEnd(), nd.DataError, "not aligned")
}

// The peer lends the connection's own memory, so that an atomic can play the lender
// who gives up in the middle of it. The peer serves no record, so only a loan can work.
func TestAnAtomicOnALoanIsDirectAndNeverRepeated(t *testing.T) {
	const address, key, spareWord = 0x1000, 1, 32 << 10
	end := newEnd(t)
	p := &lendingPeer{rawPeer: join(t, end)}
	p.word(ourSide + loansAt).Store(1)
	offer := le.AppendUint64(le.AppendUint32([]byte{'L', 0, 0, 0}, key), 1)
	p.sendFiles(append(le.AppendUint64(le.AppendUint64(offer, address), areaSize), 1), p.file)
	p.awaitTaken()

	old, token := end.Zeros(8), nd.RemoteToken(bits.ReverseBytes32(key))
	p.word(spareWord).Store(40)
	fixture.Must(t, end.FetchAndAdd("direct", old.All(), address+spareWord, token, 2, 0))
	end.Expect(fixture.Done(nd.RequestTypeFetchAndAdd, "direct"))
	fixture.Equal(t, "the old and the new value", []uint64{old.Old(0), p.word(spareWord).Load()}, []uint64{40, 42})

	const mark, abandoned = 1, 1<<32 - 1
	fixture.Must(t, end.CompareAndSwap("in doubt", old.All(), address+theirSide+copyingAt, token, mark, abandoned, 0))
	end.Expect(fixture.Failed(nd.RequestTypeCompareAndSwap, "in doubt", nd.IOTimeout))
	fixture.Want(t, end.AwaitEnd(), nd.IOTimeout, "may or may not have changed")
	fixture.Equal(t, "the first record", p.word(theirRings).Load(), 0)
}
