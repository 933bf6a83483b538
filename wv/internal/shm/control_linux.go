package shm

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/soft"
)

// Each connection has a Unix packet socket, for the handshake, for wake-ups and
// loans, and so that the death of either side shows at once. Its names are
// abstract, so they leave no file behind and stay within a network namespace.
const (
	network    = "unixpacket"
	namePrefix = "@netdirect/"
	maxPacket  = 512
)

func socketName(address netip.AddrPort) *net.UnixAddr {
	return &net.UnixAddr{Net: network, Name: namePrefix + address.String()}
}

func addressOf(name net.Addr) netip.AddrPort {
	if name == nil {
		return netip.AddrPort{}
	}
	address, _ := netip.ParseAddrPort(strings.TrimPrefix(name.String(), namePrefix))
	return address
}

// A packetType is a packet's first byte. Unknown ones, and bytes after the known
// fields, are ignored once the connection is up, which leaves room to grow.
type packetType byte

const (
	packetRequest packetType = 'Q' // a hello
	packetAccept  packetType = 'A' // a hello, with the area's file
	packetReject  packetType = 'R' // a hello, from either side
	packetReady   packetType = 'Y' // CompleteConnect was called
	packetWake    packetType = 'W'
	packetLoan    packetType = 'L' // an offer, with the block's file
)

// A version is one of the format of the shared memory.
type version uint8

// The versions that this release speaks.
const (
	oldestVersion version = 1
	newestVersion version = 2
)

// A hello is its type, "ndsm", the sender's oldest and newest version, its
// inbound and outbound read limit, the length of the private data, and that data.
// In an accept, both versions are the one chosen. A trailer may follow: the IPv4
// destination in a request to a wildcard socket, and a rejectReason in a reject.
type hello struct {
	packet         packetType
	oldest, newest version
	terms          wv.Terms // in the view of whoever holds the hello
	trailer        []byte
}

// A rejectReason says why a listener rejected a request that its program never saw.
type rejectReason byte

const (
	rejectedLate rejectReason = 'L' // the request did not arrive in time
	rejectedUser rejectReason = 'U' // the client is not known to be of the listener's user
)

func (h hello) rejectsFor(reason rejectReason) bool {
	return h.packet == packetReject && len(h.trailer) > 0 && rejectReason(h.trailer[0]) == reason
}

const (
	helloMagic = "ndsm"
	helloSize  = 1 + len(helloMagic) + 5
)

func (h hello) encode() []byte {
	b := append([]byte{byte(h.packet)}, helloMagic...)
	b = append(b, byte(h.oldest), byte(h.newest), byte(h.terms.Inbound), byte(h.terms.Outbound), byte(len(h.terms.PrivateData)))
	return slices.Concat(b, h.terms.PrivateData, h.trailer)
}

// encodeHello returns a hello with all of our versions.
func encodeHello(packet packetType, terms wv.Terms, trailer ...byte) []byte {
	return hello{packet, oldestVersion, newestVersion, terms, trailer}.encode()
}

// common returns the newest version that we share with the sender of a parsed hello.
func (h hello) common() version { return min(h.newest, newestVersion) }

func parseHello(b []byte) (hello, error) {
	if len(b) < helloSize || string(b[1:1+len(helloMagic)]) != helloMagic || len(b) < helloSize+int(b[helloSize-1]) {
		return hello{}, fault.New(nd.ConnectionRefused, "the peer does not speak the shm protocol")
	}
	fields := b[1+len(helloMagic):]
	h := hello{packet: packetType(b[0]), oldest: version(fields[0]), newest: version(fields[1]), terms: wv.Terms{
		Inbound:     min(int(fields[3]), soft.MaxReadLimit),
		Outbound:    min(int(fields[2]), soft.MaxReadLimit),
		PrivateData: append([]byte{}, b[helloSize:][:fields[4]]...),
	}, trailer: slices.Clone(b[helloSize+int(fields[4]):])}
	if h.oldest > newestVersion || h.newest < oldestVersion {
		return hello{}, fault.New(nd.ConnectionRefused, "the peer speaks versions %d to %d of the shm protocol, and this side %d to %d",
			h.oldest, h.newest, oldestVersion, newestVersion)
	}
	return h, nil
}

// A packet is one that has arrived.
type packet struct {
	data     []byte
	file     int  // -1 without one; the receiver closes it
	lostFile bool // there was no descriptor to spare for it
}

func (p *packet) closeFile() {
	if p.file >= 0 {
		_ = unix.Close(p.file)
	}
}

// receivePacket takes one packet into buffer, without waiting or allocating.
func receivePacket(fd int, buffer *[maxPacket]byte) (packet, error) {
	var control struct { // exactly one descriptor's worth, so that the kernel drops any more
		header unix.Cmsghdr
		file   int32
	}
	vector := unix.Iovec{Base: &buffer[0], Len: maxPacket}
	message := unix.Msghdr{Iov: &vector, Iovlen: 1, Control: (*byte)(unsafe.Pointer(&control))}
	message.SetControllen(unix.CmsgLen(4))
	n, _, errno := unix.RawSyscall(unix.SYS_RECVMSG, uintptr(fd), uintptr(unsafe.Pointer(&message)), unix.MSG_DONTWAIT|unix.MSG_CMSG_CLOEXEC)
	if errno == unix.ECONNRESET { // the peer left with packets unread; ours are still there
		return receivePacket(fd, buffer)
	}
	p := packet{file: -1}
	if errno != 0 {
		return p, errno
	}
	if control.header.Level == unix.SOL_SOCKET && control.header.Type == unix.SCM_RIGHTS {
		p.file = int(control.file)
	}
	if n == 0 {
		p.closeFile()
		return packet{file: -1}, io.EOF
	}
	p.data, p.lostFile = buffer[:n], p.file < 0 && message.Flags&unix.MSG_CTRUNC != 0
	return p, nil
}

// awaitPacket is receivePacket for the handshake, under conn's deadline.
func awaitPacket(conn *net.UnixConn) (p packet, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return p, err
	}
	buffer := new([maxPacket]byte)
	if waitErr := raw.Read(func(fd uintptr) bool {
		p, err = receivePacket(int(fd), buffer)
		return !errors.Is(err, syscall.EAGAIN)
	}); waitErr != nil {
		return p, waitErr
	}
	return p, err
}

// sendPacket sends data, and file unless it is -1, without waiting.
func sendPacket(fd int, data []byte, file int) error {
	const flags = unix.MSG_DONTWAIT | unix.MSG_NOSIGNAL
	if file >= 0 {
		return unix.Sendmsg(fd, data, unix.UnixRights(file), nil, flags)
	}
	_, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, uintptr(fd), uintptr(unsafe.Pointer(&data[0])), uintptr(len(data)), flags, 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}

var le = binary.LittleEndian
