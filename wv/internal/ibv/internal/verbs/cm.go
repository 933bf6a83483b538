//go:build linux

package verbs

import (
	"bytes"
	"encoding/binary"
	"net/netip"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/base/netif"
)

// An ID is the connection manager's socket.
type ID struct {
	*cmID
	owner *EventChannel

	// The owner's mu guards these.
	channel   *cmChannel // the owner's current one, unless the ID was left behind
	isDialing bool       // a ConnectHere is under way
}

// try calls a function whose first argument is the ID.
func (id *ID) try(f function, args ...any) error {
	return id.owner.do(func() error { return f.try(append([]any{id.cmID}, args...)...) })
}

// A CMEvent is a copy of an event of the connection manager.
type CMEvent struct {
	Type CMEventType
	// Status is a negative errno, or, for CMRejected on InfiniBand and RoCE, the
	// peer's reason.
	Status            int32
	ID, Listener      *ID // a request has a new ID and names its Listener
	Inbound, Outbound int
	PrivateData       []byte
}

// NextEvent takes an event, if the watched descriptor does not block, and shows it to visit. The
// IDs that it names stay valid until visit returns: their Destroy waits.
// Visit makes no call on the channel or its IDs.
func (ch *EventChannel) NextEvent(visit func(CMEvent)) error {
	return ch.do(func() error {
		if ch.lostDevice.Swap(false) {
			visit(CMEvent{Type: CMDeviceRemoval})
			return nil
		}
		var e *cmEvent
		if err := rdma.getEvent.try(ch.current, &e); err != nil {
			return err
		}
		if e.kind == CMConnectRequest {
			ch.add(e.id)
		}
		visit(CMEvent{e.kind, e.status, ch.find(e.id), ch.find(e.listener), int(e.param.inbound), int(e.param.outbound), bytes.Clone(e.param.privateData())})
		return rdma.ackEvent.try(e)
	})
}

// CreateID makes an ID whose events arrive on the channel.
func (ch *EventChannel) CreateID(space PortSpace) (id *ID, err error) {
	err = ch.do(func() error {
		var created *cmID
		err := rdma.createID.try(ch.current, &created, nil, space)
		if err == nil {
			id = ch.add(created)
		}
		return err
	})
	return id, err
}

// Destroy frees the ID, and refuses or disconnects its peer. On iWARP it blocks
// while a Connect has no answer.
func (id *ID) Destroy() error {
	return id.owner.do(func() error {
		err := rdma.destroyID.try(id.cmID)
		if err == nil {
			id.owner.remove(id)
		}
		return err
	})
}

// Bind takes a port, and finds the device that owns the address.
func (id *ID) Bind(local netip.AddrPort) error { return id.try(rdma.bind, sockaddrOf(local)) }

// Addresses returns both ends, as far as they are known.
func (id *ID) Addresses() (local, peer netip.AddrPort) {
	return id.local.addrPort(), id.peer.addrPort()
}

// SetTrafficClass counts if it comes before Listen or ResolveRoute.
func (id *ID) SetTrafficClass(class uint8) error { return id.setOption(optionTrafficClass, class) }

// SetACKTimeout takes InfiniBand's code, and reaches the peer if it comes before ResolveRoute.
func (id *ID) SetACKTimeout(code uint8) error { return id.setOption(optionACKTimeout, code) }

func (id *ID) setOption(name int, value uint8) error {
	return id.try(rdma.setOption, optionLevelID, name, &value, 1)
}

// Listen starts to produce CMConnectRequest events.
func (id *ID) Listen(backlog int) error { return id.try(rdma.listen, backlog) }

// ResolveAddress leads to CMAddressResolved or CMAddressError.
func (id *ID) ResolveAddress(remote netip.AddrPort, timeout time.Duration) error {
	return id.try(rdma.resolveAddress, nil, sockaddrOf(remote), timeout.Milliseconds())
}

// ResolveRoute leads to CMRouteResolved or CMRouteError.
func (id *ID) ResolveRoute(timeout time.Duration) error {
	return id.try(rdma.resolveRoute, timeout.Milliseconds())
}

// QPAttr returns the attributes that move the connection's queue pair to a state.
func (id *ID) QPAttr(state QPState) (*QPAttr, QPMask, error) {
	attr, mask := &QPAttr{State: state}, QPMask(0)
	err := id.try(rdma.initQPAttr, attr, &mask)
	return attr, mask, err
}

// An Offer is what one side tells the other in Connect or Accept.
type Offer struct {
	QPNumber          uint32
	HasSRQ            bool
	Inbound, Outbound uint8
	Retries           uint8 // for both sides; only Connect's counts
	RNRRetries        uint8 // for the peer's Sends
	PrivateData       []byte
}

func (o Offer) param(pins *runtime.Pinner) *connParam {
	p := &connParam{
		qpNumber: o.QPNumber, srq: o.HasSRQ, inbound: o.Inbound, outbound: o.Outbound,
		retries: o.Retries, rnrRetries: o.RNRRetries, dataLength: uint8(len(o.PrivateData)),
	}
	if len(o.PrivateData) > 0 {
		p.data = &o.PrivateData[0]
		pins.Pin(p.data)
	}
	return p
}

// Connect sends a request on InfiniBand or RoCE. See also ConnectHere.
func (id *ID) Connect(offer Offer) error {
	return id.owner.do(func() error { return id.send(rdma.connect, offer) })
}

// Accept answers a request.
func (id *ID) Accept(offer Offer) error {
	return id.owner.do(func() error { return id.send(rdma.accept, offer) })
}

func (id *ID) send(f function, offer Offer) error {
	var pins runtime.Pinner
	defer pins.Unpin()
	return f.try(id.cmID, offer.param(&pins))
}

// Reject refuses a request or, except on iWARP, an answer.
func (id *ID) Reject(privateData []byte) error {
	return id.try(rdma.reject, privateData, len(privateData))
}

// Establish confirms a CMConnectResponse.
func (id *ID) Establish() error { return id.try(rdma.establish) }

// NoteFirstPacket stands in for a confirmation that data has overtaken.
func (id *ID) NoteFirstPacket() error { return id.try(rdma.notify, EventFirstPacket) }

// Disconnect ends the connection, or answers the peer who has.
func (id *ID) Disconnect() error { return id.try(rdma.disconnect) }

func sockaddrOf(address netip.AddrPort) *sockaddr {
	s := new(sockaddr)
	binary.BigEndian.PutUint16(s.port[:], address.Port())
	if ip := address.Addr().Unmap(); ip.Is4() {
		s.family, s.ip4 = unix.AF_INET, ip.As4()
	} else {
		// An unknown zone gives 0, which the kernel refuses where it needs one.
		s.family, s.ip6, s.scope = unix.AF_INET6, ip.As16(), uint32(netif.ZoneIndex(ip.Zone()))
	}
	return s
}

func (s *sockaddr) addrPort() netip.AddrPort {
	port := binary.BigEndian.Uint16(s.port[:])
	switch s.family {
	case unix.AF_INET:
		return netip.AddrPortFrom(netip.AddrFrom4(s.ip4), port)
	case unix.AF_INET6:
		ip := netip.AddrFrom16(s.ip6).Unmap()
		if ip.IsLinkLocalUnicast() {
			ip = ip.WithZone(netif.ZoneName(int(s.scope)))
		}
		return netip.AddrPortFrom(ip, port)
	}
	return netip.AddrPort{}
}
