package ndnet

import (
	"net"
	"net/netip"
	"sync"

	"github.com/netdirect-go/netdirect/internal/base/ports"
	"github.com/netdirect-go/netdirect/internal/listen"
)

// reusedPorts has the clients' ports for the connections on reused queue pairs, since servers tell their
// clients apart by address. They lie below the dynamic ports, which a new queue pair takes while any is free.
var reusedPorts portSet

// A portSet hands out its ports in turn, so that none comes again soon.
type portSet struct {
	mu     sync.Mutex
	isHeld map[uint16]bool
	turn   int
}

const portCount = ports.FirstDynamic - ports.FirstUnprivileged

// exchange frees a port, which may be 0, and returns the next that is free, or 0.
func (s *portSet) exchange(old uint16) uint16 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isHeld == nil {
		s.isHeld = map[uint16]bool{}
	}
	for delete(s.isHeld, old); len(s.isHeld) < portCount/2; {
		s.turn = (s.turn + 1) % portCount
		if port := uint16(ports.FirstUnprivileged + s.turn); !s.isHeld[port] {
			s.isHeld[port] = true
			return port
		}
	}
	return 0
}

func (s *portSet) free(port uint16) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.isHeld, port)
}

func withPort(address net.Addr, port uint16) net.Addr {
	return net.TCPAddrFromAddrPort(netip.AddrPortFrom(listen.AddressOf(address).Addr(), port))
}
