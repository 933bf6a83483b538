package shm

import (
	"bytes"
	"slices"
	"testing"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

const (
	guardSize  = 4096
	regionSize = 2048
	guardByte  = 0xa5
	maxRecords = 256
)

// seedRecord returns the first line of a record.
func seedRecord(header, ack uint64, body ...byte) []byte {
	line := make([]byte, lineSize)
	le.PutUint64(line, header)
	le.PutUint64(line[ackAt:], ack)
	copy(line[bodyAt:], body)
	return line
}

// In a seed, an even key stands for the live one, and then the address is an offset.
func seedTarget(offset uint64, length uint32) []byte {
	return le.AppendUint32(le.AppendUint32(le.AppendUint64(nil, offset), 0), length)
}

// aim makes a target with an even key one for the exposed buffer.
func aim(target []byte, exposed fixture.Buffer) {
	if target[8]%2 == 0 {
		copy(target, targetBody(exposed.At(0)+le.Uint64(target), exposed.Token(), int(le.Uint32(target[12:]))))
	}
}

// FuzzRecords feeds records to a live queue pair that has Receives, a Read and a Send
// outstanding. Whatever they say, the bytes around its regions stay as they are, and
// each request gets one result. A header's lowest bit picks the ring.
func FuzzRecords(f *testing.F) {
	f.Add(uint64(0), seedRecord(recordSend|recordLast|5<<recordLengthShift, 0, 1, 2, 3, 4, 5))
	f.Add(uint64(64), slices.Concat(seedRecord(recordSend|2000<<recordLengthShift, 64), seedRecord(recordSend|recordLast|recordWraps|48<<recordLengthShift, 0)))
	f.Add(uint64(1), seedRecord(recordSend|recordLast|0xfffff<<recordLengthShift, 1<<63))
	f.Add(uint64(0), seedRecord(recordWrite|recordLast|8<<recordLengthShift, 0, seedTarget(regionSize-8, 8)...))
	f.Add(uint64(0), seedRecord(recordWrite|recordLast|33<<recordLengthShift, 0, seedTarget(regionSize-8, 8)...))
	f.Add(uint64(0), seedRecord(recordWrite|recordLast|1<<60|regionSize<<recordLengthShift, 0, seedTarget(1<<64-1, regionSize)...))
	f.Add(uint64(0), bytes.Repeat(seedRecord(recordRead|recordLast, 0, seedTarget(0, regionSize)...), 9))
	f.Add(uint64(9), bytes.Repeat(seedRecord(recordResponse|regionSize<<recordLengthShift|1, 0), 2))
	f.Add(uint64(1<<63), seedRecord(recordResponse|recordLast|regionSize<<recordLengthShift|1, 65))
	f.Add(uint64(0), slices.Concat(seedRecord(recordResponse|recordLast, 0), seedRecord(recordSend|recordLast|1, 0)))
	f.Add(uint64(0), bytes.Repeat(seedRecord(recordImmediate|recordLast|8<<recordLengthShift, 0, seedTarget(regionSize-8, 8)...), 3))
	f.Add(uint64(0), bytes.Repeat(seedRecord(recordAdd|recordLast, 0, append(seedTarget(regionSize-8, 8), 1)...), 9))
	f.Add(uint64(0), seedRecord(recordAdd|recordLast, 0, append(seedTarget(regionSize, 0), 1)...))
	f.Add(uint64(0), seedRecord(recordSwap|recordLast, 0, seedTarget(regionSize-4, 4)...))
	f.Add(uint64(1<<63|1<<8), seedRecord(recordKind|recordLast, 0))
	f.Fuzz(func(t *testing.T, control uint64, records []byte) {
		feed(t, control, func(p *rawPeer, exposed fixture.Buffer) {
			for line := range slices.Chunk(records[:min(len(records)/lineSize, maxRecords)*lineSize], lineSize) {
				header, body := le.Uint64(line), slices.Clone(line[bodyAt:])
				if kind := header & recordKind; kind != recordSend && kind != recordResponse {
					aim(body, exposed)
				}
				p.put(int(header&1), header, le.Uint64(line[ackAt:]), body, nil)
			}
		})
	})
}

// feed lets a raw peer write what it likes and leave, and checks the outcome.
func feed(t *testing.T, control uint64, write func(*rawPeer, fixture.Buffer)) {
	end := newEnd(t)
	memory := bytes.Repeat([]byte{guardByte}, 3*(guardSize+regionSize)+guardSize)
	region := func(i int, flags nd.MRFlags) fixture.Buffer {
		return end.Register(memory[guardSize+i*(guardSize+regionSize):][:regionSize], flags)
	}
	inbox, sink, exposed := region(0, nd.MRAllowLocalWrite), region(1, nd.MRAllowLocalWrite), region(2, fixture.AtomicRights)
	fixture.Must(t, end.Receive(0, inbox.All()))
	fixture.Must(t, end.Receive(1, inbox.SGEs(0, 3, 100, regionSize)))
	p := join(t, end)
	fixture.Must(t, end.Read(0, sink.SGEs(0, 9, regionSize), 0, 1, 0))
	fixture.Must(t, end.Send(1, sink.All(), 0))

	write(p, exposed)
	p.word(ourSide + consumedAt).Store(control & 0xff)
	p.word(ourSide + farewellAt).Store(control &^ 0xff)
	fixture.Must(t, p.conn.Close())

	if end.AwaitEnd() == nil {
		t.Fatal("the connection ended without a cause")
	}
	for i := range 2 {
		fixture.Equal(t, "a Receive's context", end.Next(nd.RequestTypeReceive).RequestContext, any(i))
		fixture.Equal(t, "a request's context", end.Next(nd.RequestTypeSend).RequestContext, any(i))
	}
	end.ExpectNothing()
	for at := 0; at < len(memory); at += guardSize + regionSize {
		fixture.SameBytes(t, "a guard", memory[at:][:guardSize], bytes.Repeat([]byte{guardByte}, guardSize))
	}
}
