package iwarp_test

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"testing"
	"time"
)

// A peer is the scripted end of a connection: a bare TCP socket.
type peer struct {
	t    testing.TB
	conn *net.TCPConn
	crc  bool
	tape *tape // may be nil
	// skipsSignals is set once the ready signal has come, whose repeats may follow at any time.
	skipsSignals bool
}

func newPeer(t testing.TB, conn *net.TCPConn) *peer {
	t.Cleanup(func() { _ = conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(patience)))
	return &peer{t: t, conn: conn}
}

func dialPeer(t testing.TB, address netip.AddrPort) *peer {
	t.Helper()
	conn, err := net.DialTCP("tcp", nil, net.TCPAddrFromAddrPort(address))
	must(t, err)
	return newPeer(t, conn)
}

// A door is where scripted responders wait.
type door struct{ *net.TCPListener }

func openDoor(t testing.TB) door {
	t.Helper()
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(loopback, 0)))
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return door{listener}
}

func (d door) address() netip.AddrPort { return netip.MustParseAddrPort(d.Addr().String()) }

func (d door) answer(t testing.TB) *peer {
	t.Helper()
	must(t, d.SetDeadline(time.Now().Add(patience)))
	conn, err := d.AcceptTCP()
	must(t, err)
	return newPeer(t, conn)
}

func (p *peer) putBytes(b []byte) {
	p.t.Helper()
	p.tape.add(p, true, b)
	_, err := p.conn.Write(b)
	must(p.t, err)
}

func (p *peer) frames(segments ...segment) (stream []byte) {
	for _, s := range segments {
		stream = append(stream, s.frame(p.crc)...)
	}
	return stream
}

func (p *peer) put(segments ...segment) {
	p.t.Helper()
	p.putBytes(p.frames(segments...))
}

func (p *peer) getMPA(key string) mpa {
	p.t.Helper()
	var raw bytes.Buffer
	m, err := readMPA(io.TeeReader(p.conn, &raw), key)
	p.tape.add(p, false, raw.Bytes())
	must(p.t, err)
	return m
}

func (p *peer) get() segment {
	p.t.Helper()
	var raw bytes.Buffer
	s, err := readSegment(io.TeeReader(p.conn, &raw), p.crc)
	p.tape.add(p, false, raw.Bytes())
	must(p.t, err)
	if p.skipsSignals && s == writeSignal {
		return p.get()
	}
	return s
}

// expectSignal expects a Write as the ready signal.
func (p *peer) expectSignal() {
	p.t.Helper()
	p.expect(writeSignal)
	p.skipsSignals = true
}

func (p *peer) expect(want segment) {
	p.t.Helper()
	equal(p.t, "the next segment", p.get(), want)
}

// getMessage joins the segments of one message, which must follow on each other.
func (p *peer) getMessage() segment {
	p.t.Helper()
	whole := p.get()
	payload := []byte(whole.payload)
	for s := whole; !s.isLast(); payload = append(payload, s.payload...) {
		s = p.get()
		want := whole.at(len(payload))
		if whole.ddp&ddpTagged != 0 {
			want.mo, want.to = 0, whole.to+uint64(len(payload))
		}
		want.ddp, want.payload = want.ddp|s.ddp&ddpLast, s.payload
		equal(p.t, "a later segment", s, want)
	}
	whole.ddp, whole.payload = whole.ddp|ddpLast, string(payload)
	return whole
}

// expectEnd expects the provider to close the connection with no further byte.
func (p *peer) expectEnd() {
	p.t.Helper()
	if rest, err := io.ReadAll(p.conn); len(rest) > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
		p.t.Fatalf("got %.64x and %v, want the end of the stream", rest, err)
	}
	_ = p.conn.Close()
}

// expectTerminate expects a Terminate that quotes the offender, and then the end.
func (p *peer) expectTerminate(c cause, offender segment) {
	p.t.Helper()
	p.expect(terminate(c, offender))
	p.expectEnd()
}

// expectQuiet can only miss a fault on a slow machine, never invent one.
func (p *peer) expectQuiet() {
	p.t.Helper()
	p.expectQuietFor(50 * time.Millisecond)
}

func (p *peer) expectQuietFor(span time.Duration) {
	p.t.Helper()
	must(p.t, p.conn.SetReadDeadline(time.Now().Add(span)))
	got, err := io.ReadAll(p.conn)
	if p.skipsSignals {
		got = bytes.ReplaceAll(got, p.frames(writeSignal), nil)
	}
	if len(got) > 0 || !errors.Is(err, os.ErrDeadlineExceeded) {
		p.t.Fatalf("got %.64x and %v, want nothing yet", got, err)
	}
	must(p.t, p.conn.SetReadDeadline(time.Now().Add(patience)))
}

// sync returns once the provider has acted on all that was put. It is the peer's
// Read with this number.
func (p *peer) sync(msn uint32) {
	p.t.Helper()
	p.put(read(msn, target{}, 0))
	p.expect(response(peerSink, ""))
}

// expectRead expects a Read Request, and returns where its response must go.
func (p *peer) expectRead(msn uint32, source target, size int) (sink target) {
	p.t.Helper()
	got, want := p.get(), read(msn, source, size)
	const sinkSize = 12
	want.payload = got.payload[:min(sinkSize, len(got.payload))] + want.payload[sinkSize:]
	equal(p.t, "the Read Request", got, want)
	return got.sink()
}
