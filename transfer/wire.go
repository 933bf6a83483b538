package transfer

import (
	"encoding/binary"
	"net/netip"
	"strings"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
)

// The structs of this file go over the wire field by field, in little-endian order.

const formatVersion = 1

var magic = [4]byte{'N', 'D', 'T', 'X'}

// A hello is the private data of a Connect, and of its Accept or Reject.
type hello struct {
	Magic   [4]byte
	Version uint8
	Kind    helloKind
	Rail    uint8 // the dialler's number for it
	_       uint8
	Engine  engineID  // the sender's
	Session sessionID // 0 asks for a new one
	Link    linkID    // the sender's name for its end; in helloData, the listener's
}

type helloKind uint8

const (
	helloControl helloKind = iota + 1
	helloData
	helloAccepted
	helloUnknownSession
	helloRefused
)

func (h hello) encode() []byte {
	h.Magic, h.Version = magic, formatVersion
	return encode(&h)
}

func parseHello(data []byte) (h hello, _ error) {
	_, err := binary.Decode(data, binary.LittleEndian, &h)
	switch {
	case len(data) > len(magic) && [4]byte(data) == magic && data[len(magic)] != formatVersion:
		return h, fault.New(nd.ConnectionRefused,
			"the peer speaks version %d of the transfer protocol, and this side %d; build both with the same release", data[len(magic)], formatVersion)
	case err != nil || h.Magic != magic || h.Engine == 0:
		return h, fault.New(nd.ConnectionRefused, "the peer is not an engine of package transfer")
	}
	return h, nil
}

// A header starts each frame of a control connection. Its first three fields never
// decrease, so a frame that is lost or late does no harm.
type header struct {
	Taken    uint64 // how many frames of this link the sender has taken
	Received uint64 // how many messages of the session it has received
	Credit   uint64 // the total cost of the session's messages up to which it has room

	Number  uint64    // of a request and its reply, or of a message
	Subject uint64    // a request's segmentID or linkID; a fragment's message size
	Offset  uint32    // of a fragment in its message
	Status  nd.Status // of a reply, whose body then is the error's text
	Kind    frameKind
	IsProbe bool // asks for any frame in return
}

var headerSize = binary.Size(header{})

type frameKind uint8

const (
	frameEmpty frameKind = iota
	frameFragment
	frameReply
	// The rest are requests.
	frameAddresses // the reply lists those that the listening side has
	frameOpen      // the body is a name, and the reply a description
	frameGrant     // the reply is a description
	frameRevoke    // the reply comes once the segment's token is out of use on this link
	frameFence     // the reply comes once the link is sealed
	frameGoodbye   // ends the session, and has no reply
)

type frame struct {
	header
	body []byte
}

// A description is all that a link needs to reach a segment. A zero ID says that there is none.
type description struct {
	ID      segmentID
	Address uint64
	Size    int64
	Token   nd.RemoteToken
	Access  Access
}

func encode(fixedSize any) []byte {
	data, _ := binary.Append(nil, binary.LittleEndian, fixedSize)
	return data
}

// parseDescription returns the error that a reply carries, or else its description.
func parseDescription(reply frame) (d description, _ error) {
	if reply.Status != nd.Success {
		return d, fault.New(nd.RemoteError, "the peer cannot grant the segment: %.500q", reply.body)
	}
	if _, err := binary.Decode(reply.body, binary.LittleEndian, &d); err != nil || d.Size < 0 {
		return d, errProtocol("a segment's description is malformed")
	}
	return d, nil
}

func encodeAddresses(addresses []netip.AddrPort) (text []byte) {
	for _, address := range addresses[:min(len(addresses), maxRails)] {
		text = append(address.AppendTo(text), ' ')
	}
	return text
}

// parseAddresses leaves out what is not the address of one host.
func parseAddresses(text []byte) (addresses []netip.AddrPort) {
	for field := range strings.FieldsSeq(string(text)) {
		address, err := netip.ParseAddrPort(field)
		if ip := address.Addr(); err == nil && ip.Zone() == "" && !ip.Is4In6() && (ip.IsGlobalUnicast() || ip.IsLoopback()) {
			addresses = append(addresses, address)
		}
	}
	return addresses
}
