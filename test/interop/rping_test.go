package interop

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// In each round of rping the client offers a text, which the server Reads, and
// then a place, to which the server Writes it back. An offer is an address, a key
// and a size, all big-endian. The server answers each with a message of the same
// length. With -V, rping's client compares the two texts.
const (
	offerSize = 16
	rounds    = 20
	textSize  = 60_001
)

type offer struct {
	address uint64
	token   nd.RemoteToken
	size    int
}

// A pinger is our end of an rping connection.
type pinger struct {
	*fixture.End
	t       *testing.T
	in, out fixture.Buffer
}

func newPinger(t *testing.T, target fixture.Target) *pinger {
	end := fixture.Open(t, target).NewEnd(qp.Config{})
	p := &pinger{end, t, end.Zeros(offerSize), end.Zeros(offerSize)}
	fixture.Must(t, p.Receive("in", p.in.All()))
	return p
}

func (p *pinger) send() {
	p.t.Helper()
	fixture.Must(p.t, p.Send("out", p.out.All(), 0))
	p.Expect(fixture.Sent("out"))
}

func (p *pinger) receive() offer {
	p.t.Helper()
	p.Expect(fixture.Received("in", offerSize))
	got := offer{address: binary.BigEndian.Uint64(p.in.Bytes), size: int(binary.BigEndian.Uint32(p.in.Bytes[12:]))}
	fixture.Must(p.t, got.token.UnmarshalBinary(p.in.Bytes[8:12]))
	fixture.Must(p.t, p.Receive("in", p.in.All()))
	return got
}

// offer returns once the server is done with the buffer.
func (p *pinger) offer(buffer fixture.Buffer) {
	p.t.Helper()
	message, _ := buffer.Token().AppendBinary(binary.BigEndian.AppendUint64(nil, buffer.At(0)))
	copy(p.out.Bytes, binary.BigEndian.AppendUint32(message, uint32(len(buffer.Bytes))))
	p.send()
	p.receive()
}

// calledByRping returns our end of a connection from rping's client.
func calledByRping(t *testing.T, target fixture.Target, there place) (*pinger, *program) {
	p := newPinger(t, target)
	listener := p.Listen(0)
	client := there.start(t, "rping -c -V -C %d -S %d -a %v -p %d", rounds, textSize, target.Address, listener.Address.Port())
	accept(t, p.End, listener)
	return p, client
}

func serveRping(t *testing.T, target fixture.Target, there place) {
	p, client := calledByRping(t, target, there)
	text := p.Zeros(textSize)
	for round := range rounds {
		source := p.receive()
		fixture.Must(t, p.Read("read", text.SGEs(0, source.size), source.address, source.token, 0))
		p.Expect(fixture.Done(nd.RequestTypeRead, "read"))
		if want := fmt.Sprintf("rdma-ping-%d: ", round); !bytes.HasPrefix(text.Bytes, []byte(want)) {
			t.Fatalf("the text starts with %.20q, want %q", text.Bytes, want)
		}
		p.send()
		sink := p.receive()
		fixture.Must(t, p.Write("write", text.SGEs(0, sink.size), sink.address, sink.token, 0))
		p.Expect(fixture.Done(nd.RequestTypeWrite, "write"))
		fixture.Must(t, p.Send("out", p.out.All(), nd.OpSilentSuccess)) // after the last, the client may leave before it acknowledges
	}
	// Its exit status is 0 after a mismatch too, if the disconnect has come by then.
	if output := client.succeeds(); strings.Contains(output, "mismatch") {
		t.Fatal("rping got another text back")
	}
	fixture.Want(t, p.AwaitEnd(), nd.ConnectionDisconnected)
}

// callingRping returns our end of a connection to rping's server.
func callingRping(t *testing.T, target fixture.Target, there place) (*pinger, *program) {
	address := there.freshPort()
	server := there.start(t, "rping -s -V -S %d -a %v -p %d", textSize, address.Addr(), address.Port())
	p := newPinger(t, target)
	connectOnceListening(t, p.End, address)
	return p, server
}

func callRping(t *testing.T, target fixture.Target, there place) {
	p, server := callingRping(t, target, there)
	text, echo := p.Zeros(textSize), p.Zeros(textSize)
	for round := range rounds {
		for i, b := range fixture.Pattern(round, textSize-1) {
			text.Bytes[i] = b | 1 // the server Writes back up to the first 0
		}
		p.offer(text)
		p.offer(echo)
		fixture.SameBytes(t, "the echo", echo.Bytes, text.Bytes)
	}
	fixture.Must(t, p.Connector.Disconnect(fixture.Context(t)))
	server.succeeds()
}

func againstRping(t *testing.T, target fixture.Target, there place) {
	t.Run("rping calls", func(t *testing.T) { serveRping(t, target, there) })
	t.Run("rping serves", func(t *testing.T) { callRping(t, target, there) })
}

func TestDevicesAgainstRping(t *testing.T) {
	for _, address := range testenv.NeedDevices(t) {
		target := fixture.DeviceTarget(address)
		t.Run(target.Name, func(t *testing.T) { againstRping(t, target, here(t, address)) })
	}
}
