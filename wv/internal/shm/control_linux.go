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

// A packetType is a packet's first byte. Unknown ones are ignored once the connection is up.
type packetType byte

const (
	packetRequest  packetType = 'Q' // a hello
	packetAccept   packetType = 'A' // a hello, with the area's file
	packetReject   packetType = 'R' // a hello, from either side
	packetReady    packetType = 'Y' // CompleteConnect was called
	packetWake     packetType = 'W' // with a random number for the sender's process
	packetDoorbell packetType = 'D' // the connection's bit in 2 bytes, with the doorbell's file
	packetLoan     packetType = 'L' // an offer, with the block's file
)

// formatVersion names the format of the packets and of the shared memory. Any change
// to either needs a new one.
const formatVersion = 4

// A hello is its type, "ndsm", the format's version, the sender's inbound and outbound
// read limit, the length of the private data, and that data. A trailer may follow: the IPv4
// destination in a request to a wildcard socket, and a rejectReason in a reject.
type hello struct {
	packet  packetType
	terms   wv.Terms // in the view of whoever holds the hello
	trailer []byte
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
	helloSize  = 1 + len(helloMagic) + 4
)

func encodeHello(packet packetType, terms wv.Terms, trailer ...byte) []byte {
	b := append([]byte{byte(packet)}, helloMagic...)
	b = append(b, formatVersion, byte(terms.Inbound), byte(terms.Outbound), byte(len(terms.PrivateData)))
	return slices.Concat(b, terms.PrivateData, trailer)
}

func parseHello(b []byte) (hello, error) {
	const versionAt = 1 + len(helloMagic)
	hasMagic := len(b) > versionAt && string(b[1:versionAt]) == helloMagic
	switch {
	case hasMagic && b[versionAt] != formatVersion:
		return hello{}, fault.New(nd.ConnectionRefused,
			"the peer speaks version %d of the shm format, and this side version %d; build both with the same release of the SDK, or use the provider iwarp",
			b[versionAt], formatVersion)
	case !hasMagic || len(b) < helloSize || len(b) < helloSize+int(b[helloSize-1]):
		return hello{}, fault.New(nd.ConnectionRefused, "the peer does not speak the shm protocol")
	}
	inbound, outbound, dataSize := b[versionAt+1], b[versionAt+2], int(b[versionAt+3])
	return hello{packet: packetType(b[0]), terms: wv.Terms{
		Inbound:     min(int(outbound), soft.MaxReadLimit),
		Outbound:    min(int(inbound), soft.MaxReadLimit),
		PrivateData: append([]byte{}, b[helloSize:][:dataSize]...),
	}, trailer: slices.Clone(b[helloSize+dataSize:])}, nil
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
