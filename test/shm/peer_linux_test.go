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

var (
	target = fixture.Target{Name: "shm", Provider: "shm", Address: netip.MustParseAddr("127.0.0.1")}
	le     = binary.LittleEndian
)

// Version 1 of the format, spelled out apart from the provider's own definitions.
// Later releases must still talk to this peer, so these numbers never change.
const (
	areaSize = 64<<10 + 2*bulkSize
	bulkSize = 512 << 10

	ourSide, theirSide = 0, 1024
	consumedAt         = 0
	farewellAt         = 128
	asleepAt           = 136
	copyingAt          = 256
	loansAt            = 384
	shortcutAt         = 896
	ourRing, theirRing = 4096, 4096 + slots*64
	ourBulk, theirBulk = 64 << 10, 64<<10 + bulkSize
	slots              = 256

	kindSend, kindWrite, kindRead, kindResponse = 0 << 32, 1 << 32, 2 << 32, 3 << 32
	kindBundle                                  = 4 << 32

	last, inBulk            = 1 << 36, 1 << 38
	lengthShift, countShift = 40, 48
)

// A rawPeer is the connecting side, by hand.
type rawPeer struct {
	t        fixture.T
	conn     *net.UnixConn
	file     int
	area     []byte
	produced uint64
	consumed uint64
}

func socketName(address netip.AddrPort) *net.UnixAddr {
	return &net.UnixAddr{Net: "unixpacket", Name: "@netdirect/" + address.String()}
}

func hello(packet, oldest, newest byte, data string) []byte {
	const readLimit = 4
	return append([]byte{packet, 'n', 'd', 's', 'm', oldest, newest, readLimit, readLimit, byte(len(data))}, data...)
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

// join connects a raw peer of version 1 to end.
func join(t fixture.T, end *fixture.End) *rawPeer { return joinIn(t, end, 1, areaSize) }

// joinIn offers all versions up to one, which must be chosen, and maps size bytes.
func joinIn(t fixture.T, end *fixture.End, version byte, size int) *rawPeer {
	p, accept := beginJoin(t, end, version, size)
	p.say([]byte{'Y'})
	fixture.Must(t, fixture.Outcome(t, accept))
	return p
}

// beginJoin is joinIn up to the peer's confirmation.
func beginJoin(t fixture.T, end *fixture.End, version byte, size int) (p *rawPeer, accept *nd.Overlapped) {
	listener := end.Listen(0)
	p = dial(t, listener, hello('Q', 1, version, ""))
	fixture.Must(t, listener.GetConnectionRequest(fixture.Context(t), end.Connector))
	accept = end.StartAccept(cm.Params{InboundReadLimit: 4, OutboundReadLimit: 4, PrivateData: []byte("hi")})
	var answer []byte
	answer, p.file = p.hear()
	fixture.SameBytes(t, "the answer", answer, hello('A', version, version, "hi"))
	p.area = p.mapFile(p.file, size)
	return p, accept
}

func (p *rawPeer) word(at int) *atomic.Uint64 { return (*atomic.Uint64)(unsafe.Pointer(&p.area[at])) }

// put publishes a slot, and wakes the other end.
func (p *rawPeer) put(header uint64, body []byte) {
	at := ourRing + int(p.produced%slots)*64
	p.produced++
	copy(p.area[at+8:at+64], body)
	p.word(at).Store(header&^0xffff | p.produced&0xffff)
	p.say([]byte{'W'})
}

// cut is put by way of the shortcut.
func (p *rawPeer) cut(header uint64, body []byte) {
	const at = ourSide + shortcutAt
	p.produced++
	copy(p.area[at+8:at+56], body)
	p.word(at).Store(header&^0xffff | p.produced&0xffff)
	p.word(at + 56).Store(p.produced)
	p.say([]byte{'W'})
}

// take waits for the other end's next slot, and acknowledges it.
func (p *rawPeer) take() (header uint64, body []byte) {
	at := theirRing + int(p.consumed%slots)*64
	p.consumed++
	p.await(func() bool {
		if p.word(theirSide+shortcutAt+56).Load() == p.consumed {
			at = theirSide + shortcutAt
		}
		return p.word(at).Load()&0xffff == p.consumed&0xffff
	})
	header, body = p.word(at).Load(), append([]byte{}, p.area[at+8:at+64]...)
	p.word(ourSide + consumedAt).Store(p.consumed)
	p.say([]byte{'W'})
	return header, body
}

func (p *rawPeer) await(condition func() bool) {
	fixture.Eventually(p.t, func() error {
		if condition() {
			return nil
		}
		return nd.Pending
	})
}

// targetBody is the start of the body of a Write or Read.
func targetBody(address uint64, token nd.RemoteToken, length int) []byte {
	wire, _ := token.MarshalBinary()
	return le.AppendUint32(le.AppendUint32(le.AppendUint64(nil, address), binary.BigEndian.Uint32(wire)), uint32(length))
}

// write Writes a few bytes through the ring, and waits until they are taken.
func (p *rawPeer) write(address uint64, token nd.RemoteToken, data string) {
	p.put(kindWrite|last|uint64(len(data))<<lengthShift, append(targetBody(address, token, len(data)), data...))
	p.await(func() bool { return p.word(theirSide+consumedAt).Load() == p.produced })
}
