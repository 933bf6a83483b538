package shm

import (
	"testing"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// Version 2 of the format, spelled out apart from the provider's own definitions.
// Later releases must still talk to this peer, so these numbers never change. The
// sides are as in version 1, with a second consumed word, for the responses.
const (
	area2Size            = 64<<10 + 4*ringSize
	ringSize             = 512 << 10
	ourRings, theirRings = 64 << 10, 64<<10 + 2*ringSize
	requests, responses  = 0, 1

	recordSend, recordWrite, recordRead, recordResponse = 0 << 52, 1 << 52, 2 << 52, 3 << 52

	recordImmediate, recordAdd, recordSwap = 5 << 52, 6 << 52, 7 << 52

	recordLast, recordSolicited, recordWraps = 1 << 56, 1 << 57, 1 << 58
	recordHints                              = 3 << 59
	recordLengthShift                        = 32
)

// A recordPeer is a rawPeer of version 2.
type recordPeer struct {
	*rawPeer
	written, read [2]uint64 // positions, by ring
}

func tag(position uint64) uint64 { return position&0xffffffff | 1 }

// layout returns where in its record a fragment starts, and the position of the next record.
func layout(position, header uint64) (dataAt, length int, next uint64) {
	dataAt, length, next = 16, int(header>>recordLengthShift&0xfffff), position+64
	switch header & (15 << 52) {
	case recordWrite, recordRead:
		dataAt = 32
	case recordImmediate:
		dataAt = 40
	case recordAdd, recordSwap:
		dataAt = 48
	}
	if dataAt+length > 64 {
		dataAt, next = 64, next+uint64(length+63)&^63
	}
	if header&recordWraps != 0 {
		next = (next + ringSize - 1) / ringSize * ringSize
	}
	return dataAt, length, next
}

// put publishes a record, whose body starts with head, and wakes the other end.
func (p *recordPeer) put(ring int, header, ack uint64, head, data []byte) {
	position := p.written[ring]
	at := ourRings + ring*ringSize + int(position%ringSize)
	dataAt, _, next := layout(position, header)
	le.PutUint64(p.area[at+8:], ack)
	copy(p.area[at+16:at+64], head)
	copy(p.area[at+dataAt:], data)
	p.word(at).Store(header&^0xffffffff | tag(position))
	p.written[ring] = next
	p.say([]byte{'W'})
}

// take waits for the other end's next record, and does not acknowledge it.
func (p *recordPeer) take(ring int) (header, ack uint64, head, data []byte) {
	position := p.read[ring]
	at := theirRings + ring*ringSize + int(position%ringSize)
	p.await(func() bool { return p.word(at).Load()&0xffffffff == tag(position) })
	header = p.word(at).Load()
	dataAt, length, next := layout(position, header)
	p.read[ring] = next
	return header &^ (0xffffffff | recordHints | recordWraps), p.word(at + 8).Load(), p.area[at+16 : at+64], p.area[at+dataAt:][:length]
}

func TestAVersion2PeerIsUnderstood(t *testing.T) {
	end := newEnd(t)
	inbox, exposed := end.Zeros(1005), end.Zeros(8)
	fixture.Must(t, end.Receive("in", inbox.All()))
	p := &recordPeer{rawPeer: joinIn(t, end, 2, area2Size)}

	large := fixture.Pattern(1, 1000)
	p.put(requests, recordSend|1000<<recordLengthShift, 0, nil, large)
	p.put(requests, recordSend|recordLast|5<<recordLengthShift, 0, nil, []byte("tail!"))
	end.Expect(fixture.Received("in", 1005))
	fixture.SameBytes(t, "the message", inbox.Bytes, append(large, "tail!"...))

	p.put(requests, recordWrite|recordLast|recordWraps|3<<recordLengthShift, 0, targetBody(exposed.At(2), exposed.Token(), 3), []byte("abc"))
	p.await(func() bool { return p.word(theirSide+consumedAt).Load() == ringSize })
	p.put(requests, recordRead|recordLast, 0, targetBody(exposed.At(1), exposed.Token(), 5), nil)
	header, ack, _, data := p.take(responses)
	fixture.Equal(t, "the response's header and ack", []uint64{header, ack}, []uint64{recordResponse | recordLast | 5<<recordLengthShift, ringSize + 64})
	fixture.SameBytes(t, "the response", data, []byte("\x00abc\x00"))

	fixture.Must(t, end.Send("out", inbox.SGEs(0, 1000), nd.OpSendAndSolicitEvent))
	header, _, _, data = p.take(requests)
	fixture.Equal(t, "the Send's header", header, recordSend|recordLast|recordSolicited|1000<<recordLengthShift)
	fixture.SameBytes(t, "the Send", data, large)
	end.ExpectNothing()
	p.word(ourSide + consumedAt).Store(p.read[requests])
	p.say([]byte{'W'})
	end.Expect(fixture.Sent("out"))

	// This Write is acknowledged only by the response to the Read behind it.
	fixture.Must(t, end.Write("write", inbox.SGEs(0, 32), 0x1000, 7, 0))
	fixture.Must(t, end.Read("read", exposed.SGEs(0, 2), 0x2000, 7, 0))
	_, _, head, data := p.take(requests)
	fixture.SameBytes(t, "the Write", append(head[:16:16], data...), append(targetBody(0x1000, 7, 32), large[:32]...))
	header, _, head, _ = p.take(requests)
	fixture.Equal(t, "the Read's header", header, recordRead|recordLast)
	fixture.SameBytes(t, "the Read's target", head[:16], targetBody(0x2000, 7, 2))
	p.put(responses, recordResponse|recordLast|2<<recordLengthShift, p.read[requests], nil, []byte("hi"))
	end.Expect(fixture.Done(nd.RequestTypeWrite, "write"), fixture.Done(nd.RequestTypeRead, "read"))
	fixture.SameBytes(t, "what was read", exposed.Bytes[:2], []byte("hi"))
	fixture.Equal(t, "the responses consumed", p.word(theirSide+consumedAt+8).Load(), 64)

	p.word(ourSide + farewellAt).Store(1 << 63)
	fixture.Must(t, p.conn.Close())
	fixture.Want(t, end.AwaitEnd(), nd.ConnectionDisconnected)
}

func TestAnAcknowledgementOfWhatWasNeverSentEndsTheConnection(t *testing.T) {
	end := newEnd(t)
	p := &recordPeer{rawPeer: joinIn(t, end, 2, area2Size)}
	p.put(requests, recordWrite|recordLast, 64, nil, nil)
	fixture.Want(t, end.AwaitEnd(), nd.DataError, "claims to have taken 64 bytes of 0")
}
