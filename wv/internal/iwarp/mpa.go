package iwarp

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"time"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/soft"
)

// The MPA request and reply (RFC 5044 section 7.1, RFC 6581 section 9).
const (
	requestKey = "MPA ID Req Frame"
	replyKey   = "MPA ID Rep Frame"

	helloSize      = len(requestKey) + 4
	maxPrivateData = 512
	enhancedSize   = 4

	limitMask      = 0x3fff // all ones: the side does not negotiate this limit
	peerToPeerBit  = 0x8000 // beside the inbound limit
	readyWriteBit  = 0x8000 // beside the outbound limit
	readyReadBit   = 0x4000
	latestRevision = 2
)

type helloFlags uint8

const (
	wantsMarkers helloFlags = 0x80
	wantsCRC     helloFlags = 0x40
	rejects      helloFlags = 0x20
	enhanced     helloFlags = 0x10 // the private data starts with the read limits
)

// A hello is an MPA request or reply.
type hello struct {
	revision uint8
	flags    helloFlags
	// The rest needs the enhanced flag. The limits are in the sender's view.
	inbound, outbound int
	// In peer-to-peer mode the initiator signals that it is ready, with an empty
	// Write or Read, and then either side may send first.
	peerToPeer, readyByWrite, readyByRead bool

	privateData []byte
}

func (h *hello) has(flag helloFlags) bool { return h.flags&flag != 0 }

// terms returns the sender's terms in the receiver's view. Limits that the sender
// does not state are left to the programs.
func (h *hello) terms() wv.Terms {
	terms := wv.Terms{Inbound: soft.MaxReadLimit, Outbound: soft.MaxReadLimit, PrivateData: h.privateData}
	if h.has(enhanced) {
		terms.Inbound, terms.Outbound = min(h.outbound, terms.Inbound), min(h.inbound, terms.Outbound)
	}
	return terms
}

func bit(set bool, value uint16) uint16 {
	if set {
		return value
	}
	return 0
}

func (h *hello) encode(key string) []byte {
	var data []byte
	if h.has(enhanced) {
		data = binary.BigEndian.AppendUint16(data, uint16(h.inbound)|bit(h.peerToPeer, peerToPeerBit))
		data = binary.BigEndian.AppendUint16(data,
			uint16(h.outbound)|bit(h.readyByWrite, readyWriteBit)|bit(h.readyByRead, readyReadBit))
	}
	data = append(data, h.privateData...)
	frame := append([]byte(key), byte(h.flags), h.revision)
	return append(binary.BigEndian.AppendUint16(frame, uint16(len(data))), data...)
}

// readHello reads one hello and not a byte more. A stranger's bytes give an
// nd.ConnectionRefused; any other error is the reader's own.
func readHello(r io.Reader, key string) (hello, error) {
	var head [helloSize]byte
	for got := 0; got < len(head); {
		n, err := r.Read(head[got:])
		got += n
		if known := min(got, len(key)); string(head[:known]) != key[:known] {
			return hello{}, fault.New(nd.ConnectionRefused, "the peer does not speak iWARP: it began with %q", head[:got])
		}
		if err != nil && got < len(head) {
			return hello{}, err
		}
	}
	fields := head[len(key):]
	h := hello{flags: helloFlags(fields[0]), revision: fields[1]}
	if h.revision < latestRevision {
		h.flags &^= enhanced // reserved until then
	}
	if key == requestKey {
		h.flags &^= rejects // means nothing there
	}
	size := int(binary.BigEndian.Uint16(fields[2:]))
	if size > maxPrivateData {
		return hello{}, fault.New(nd.ConnectionRefused, "the peer sent %d bytes of private data, above MPA's limit of %d", size, maxPrivateData)
	}
	h.privateData = make([]byte, size)
	if _, err := io.ReadFull(r, h.privateData); err != nil {
		return hello{}, err
	}
	return h, h.splitEnhanced()
}

func (h *hello) splitEnhanced() error {
	switch {
	case !h.has(enhanced), h.has(rejects) && len(h.privateData) < enhancedSize:
		return nil
	case len(h.privateData) < enhancedSize:
		return fault.New(nd.ConnectionRefused, "the peer announced read limits in its MPA frame and sent none")
	}
	first, second := binary.BigEndian.Uint16(h.privateData), binary.BigEndian.Uint16(h.privateData[2:])
	h.inbound, h.outbound = int(first&limitMask), int(second&limitMask)
	h.peerToPeer, h.readyByWrite, h.readyByRead = first&peerToPeerBit != 0, second&readyWriteBit != 0, second&readyReadBit != 0
	h.privateData = h.privateData[enhancedSize:]
	return nil
}

// unacceptable returns why a peer with this hello cannot be served, or nil.
func (h *hello) unacceptable() error {
	switch {
	case h.revision == 0 || h.revision > latestRevision:
		return fault.New(nd.ConnectionRefused, "the peer speaks MPA revision %d, and this side 1 and %d", h.revision, latestRevision)
	case h.has(wantsMarkers):
		return fault.New(nd.ConnectionRefused, "the peer demands MPA markers, which this side does not send; turn them off there")
	}
	return nil
}

// reply returns the answer to the request h on these terms. One that rejects also keeps the
// mode and names a ready signal (RFC 6581 section 9.2), or Intel's driver drops its private data.
func (h *hello) reply(terms wv.Terms) hello {
	reply := hello{revision: latestRevision, flags: h.flags & (wantsCRC | enhanced)}
	if h.revision == 1 {
		reply.revision = 1
	}
	reply.inbound, reply.outbound, reply.privateData = terms.Inbound, terms.Outbound, terms.PrivateData
	if reply.peerToPeer = h.peerToPeer; reply.peerToPeer {
		reply.readyByRead = h.readyByRead && !h.readyByWrite
		reply.readyByWrite = !reply.readyByRead
	}
	if reply.readyByRead {
		reply.inbound = max(reply.inbound, 1) // the signal needs room on the wire
	}
	// A limit that the initiator leaves to the programs is answered in kind.
	if h.outbound == limitMask {
		reply.inbound = limitMask
	}
	if h.inbound == limitMask {
		reply.outbound = limitMask
	}
	return reply
}

// sendHello writes a hello, which the empty buffer of a new socket takes at once.
func sendHello(conn net.Conn, key string, h *hello) error {
	_ = conn.SetWriteDeadline(time.Now().Add(time.Second))
	if _, err := conn.Write(h.encode(key)); err != nil {
		return err
	}
	return conn.SetWriteDeadline(time.Time{})
}

// interrupt makes conn's calls fail once ctx ends, until stop is called.
func interrupt(ctx context.Context, conn interface{ SetDeadline(time.Time) error }) (stop func() bool) {
	return context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Unix(1, 0)) })
}
