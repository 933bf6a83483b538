package shm

import (
	"encoding/binary"
	"net"
	"net/netip"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestMain(m *testing.M) { fixture.Main(m) }

var target = fixture.Target{Name: "shm", Provider: "shm", Address: netip.MustParseAddr("127.0.0.1")}

// A rawPeer is the connecting side, by hand.
type rawPeer struct {
	t             fixture.T
	conn          *net.UnixConn
	file          int
	area          []byte
	written, read [2]uint64 // positions, by ring
}

func socketName(address netip.AddrPort) *net.UnixAddr {
	return &net.UnixAddr{Net: "unixpacket", Name: "@netdirect/" + address.String()}
}

func dial(t fixture.T, listener fixture.Listener, request []byte) *rawPeer {
	conn, err := net.DialUnix("unixpacket", nil, socketName(listener.Address))
	fixture.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	fixture.Must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	p := &rawPeer{t: t, conn: conn}
	p.say(request)
	return p
}

func (p *rawPeer) say(packet []byte) { _, _ = p.conn.Write(packet) } // the other end may have left

// hear returns the next packet other than a wake-up, and its file or -1.
func (p *rawPeer) hear() (packet []byte, file int) {
	for {
		data, control := make([]byte, 512), make([]byte, 64)
		n, controlSize, _, _, err := p.conn.ReadMsgUnix(data, control)
		fixture.Must(p.t, err)
		if data[0] == 'W' {
			continue
		}
		if controlSize == 0 {
			return data[:n], -1
		}
		file = int(int32(binary.NativeEndian.Uint32(control[unix.CmsgLen(0):])))
		p.t.Cleanup(func() { _ = unix.Close(file) })
		return data[:n], file
	}
}

func (p *rawPeer) mapFile(file, size int) []byte {
	memory, err := unix.Mmap(file, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	fixture.Must(p.t, err)
	p.t.Cleanup(func() { _ = unix.Munmap(memory) })
	return memory
}

// join connects a raw peer to end.
func join(t fixture.T, end *fixture.End) *rawPeer {
	p, accept := beginJoin(t, end)
	p.say([]byte{'Y'})
	fixture.Must(t, fixture.Outcome(t, accept))
	return p
}

// beginJoin is join up to the peer's confirmation.
func beginJoin(t fixture.T, end *fixture.End) (p *rawPeer, accept *nd.Overlapped) {
	listener := end.Listen(0)
	p = dial(t, listener, hello('Q', version, ""))
	fixture.Must(t, listener.GetConnectionRequest(fixture.Context(t), end.Connector))
	accept = end.StartAccept(cm.Params{InboundReadLimit: 4, OutboundReadLimit: 4, PrivateData: []byte("hi")})
	var answer []byte
	answer, p.file = p.hear()
	fixture.SameBytes(t, "the answer", answer, hello('A', version, "hi"))
	p.area = p.mapFile(p.file, areaSize)
	return p, accept
}

func (p *rawPeer) word(at int) *atomic.Uint64 { return (*atomic.Uint64)(unsafe.Pointer(&p.area[at])) }

// put publishes a record, whose body starts with head, and wakes the other end.
func (p *rawPeer) put(ring int, header, ack uint64, head, data []byte) {
	p.publish(ring, header, ack, head, data)
	p.say([]byte{'W'})
}

func (p *rawPeer) publish(ring int, header, ack uint64, head, data []byte) {
	position := p.written[ring]
	at := ourRings + ring*ringSize + int(position%ringSize)
	dataAt, _, next := layout(position, header)
	le.PutUint64(p.area[at+ackAt:], ack)
	copy(p.area[at+bodyAt:at+lineSize], head)
	copy(p.area[at+dataAt:], data)
	p.word(at).Store(header&^recordTag | tag(position))
	p.written[ring] = next
}

// take waits for the other end's next record, and does not acknowledge it.
func (p *rawPeer) take(ring int) (header, ack uint64, head, data []byte) {
	position := p.read[ring]
	at := theirRings + ring*ringSize + int(position%ringSize)
	p.await(func() bool { return p.word(at).Load()&recordTag == tag(position) })
	header = p.word(at).Load()
	dataAt, length, next := layout(position, header)
	if p.read[ring] = next; header&recordKind == recordEmpty {
		return p.take(ring)
	}
	return header &^ (recordTag | recordHints | recordWraps | recordSkips), p.word(at + ackAt).Load(), p.area[at+bodyAt : at+lineSize], p.area[at+dataAt:][:length]
}

// acknowledge tells the other end that the requests taken so far are dealt with.
func (p *rawPeer) acknowledge() {
	p.word(ourSide + consumedAt).Store(p.read[requests])
	p.say([]byte{'W'})
}

func (p *rawPeer) await(condition func() bool) {
	fixture.Eventually(p.t, func() error {
		if condition() {
			return nil
		}
		return nd.Pending
	})
}

// send puts a Send of one record.
func (p *rawPeer) send(data string) {
	p.put(requests, recordSend|recordLast|uint64(len(data))<<recordLengthShift, 0, nil, []byte(data))
}

// write Writes a few bytes through the ring, and waits until they are taken.
func (p *rawPeer) write(address uint64, token nd.RemoteToken, data string) {
	p.put(requests, recordWrite|recordLast|uint64(len(data))<<recordLengthShift, 0, targetBody(address, token, len(data)), []byte(data))
	p.await(func() bool { return p.word(theirSide+consumedAt).Load() == p.written[requests] })
}

// beginCopy announces a copy from start on, through the loan with that index.
func (p *rawPeer) beginCopy(index, start int) {
	p.word(ourSide + chunkAt).Store(chunkWord(start))
	p.word(ourSide + copyingAt).Store(uint64(index) + 1)
}
