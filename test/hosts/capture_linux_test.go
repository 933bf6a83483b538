package hosts

import (
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// A packet is what the tests need of a TCP segment or a UDP datagram.
type packet struct {
	from, to netip.AddrPort
	class    int    // without the two bits for congestion notices
	rest     []byte // from the transport's header on
}

// capture records the packets of an interface. Each call of take returns those since the last.
func capture(t *testing.T, interfaceName string) (take func() []packet) {
	ifi, err := net.InterfaceByName(interfaceName)
	must(t, err)
	socket, err := unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	must(t, err)
	t.Cleanup(func() { must(t, unix.Close(socket)) })
	all := binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_ALL))
	must(t, unix.Bind(socket, &unix.SockaddrLinklayer{Protocol: all, Ifindex: ifi.Index}))
	return func() (packets []packet) {
		for {
			data := make([]byte, 128)
			n, err := unix.Read(socket, data)
			if errors.Is(err, unix.EAGAIN) {
				return packets
			}
			fixture.Must(t, err)
			if p, ok := parsePacket(data[:n]); ok {
				packets = append(packets, p)
			}
		}
	}
}

func parsePacket(data []byte) (p packet, ok bool) {
	var from, to netip.Addr
	var protocol byte
	switch data[0] >> 4 {
	case 4:
		from, to = netip.AddrFrom4([4]byte(data[12:])), netip.AddrFrom4([4]byte(data[16:]))
		p.class, protocol, p.rest = int(data[1]), data[9], data[data[0]&0xf*4:]
	case 6:
		from, to = netip.AddrFrom16([16]byte(data[8:])), netip.AddrFrom16([16]byte(data[24:]))
		p.class, protocol, p.rest = int(data[0]<<4|data[1]>>4), data[6], data[40:]
	}
	if protocol != unix.IPPROTO_TCP && protocol != unix.IPPROTO_UDP {
		return p, false
	}
	p.from, p.to = netip.AddrPortFrom(from, binary.BigEndian.Uint16(p.rest)), netip.AddrPortFrom(to, binary.BigEndian.Uint16(p.rest[2:]))
	p.class &^= 3
	return p, true
}
