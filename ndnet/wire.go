package ndnet

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/netdirect-go/netdirect/nd"
)

// wire.md specifies the format that this file implements.
const (
	magic      = "ndnet"
	version    = 4
	helloSize  = 13
	headerSize = 8

	// With fewer Receives, two sides could answer each other's grants for ever.
	minReceives = 4
)

// An order is the base-2 logarithm of the payload that a buffer holds.
type order uint8

// The orders that a peer may announce.
const (
	minWireOrder order = 6
	maxWireOrder order = 30
)

func (o order) size() int { return 1 << o }

func (o order) valid() bool { return minWireOrder <= o && o <= maxWireOrder }

// orderFor returns the least order that holds size bytes, which is at least 1.
func orderFor(size int) order { return order(bits.Len(uint(size - 1))) }

// A hello is the private data of Connect and Accept.
type hello struct {
	receives uint8 // how many the sender keeps posted
	order    order // of the first ones
	window   uint32
	mode     receiveMode
}

// A receiveMode says when a side posts its Receives.
type receiveMode uint8

const (
	inAdvance receiveMode = iota
	onDemand              // so it can do without credits and a window
)

func (h hello) marshal() []byte {
	return append(binary.LittleEndian.AppendUint32(append([]byte(magic), version, h.receives, byte(h.order)), h.window), byte(h.mode))
}

// A role names one end of a handshake, in errors that both ends may see.
type role string

const (
	roleDialer   role = "dialer"
	roleListener role = "listener"
)

// parseHello ignores what follows the hello, because InfiniBand and RoCE pad private data.
func parseHello(data []byte, sender role) (hello, error) {
	switch {
	case len(data) <= len(magic) || !bytes.HasPrefix(data, []byte(magic)):
		return hello{}, newError(nd.ConnectionRefused, "the peer does not speak ndnet; both ends must use package ndnet")
	case data[5] != version:
		return hello{}, newError(nd.ConnectionRefused,
			"the %s speaks ndnet version %d and its peer version %d; build both with the same release", sender, data[5], version)
	case len(data) < helloSize:
		return hello{}, malformedHello(data)
	}
	h := hello{receives: data[6], order: order(data[7]), window: binary.LittleEndian.Uint32(data[8:]), mode: receiveMode(data[12])}
	if h.receives < minReceives || !h.order.valid() || h.window == 0 || h.mode > onDemand {
		return hello{}, malformedHello(data[:helloSize])
	}
	return h, nil
}

func malformedHello(data []byte) error {
	return newError(nd.ConnectionRefused, "the peer's ndnet greeting is malformed: %x", data)
}

// refusalPrefix begins the private data of a Reject. The rest is a reason in words.
const refusalPrefix = magic + ": "

func marshalRefusal(reason string, limit int) []byte {
	text := refusalPrefix + reason
	return []byte(text[:min(len(text), limit)])
}

func parseRefusal(data []byte) (reason string, ok bool) {
	text, ok := bytes.CutPrefix(bytes.TrimRight(data, "\x00"), []byte(refusalPrefix))
	return string(text), ok
}

// flags say that a message's sender ends or begins a connection.
type flags uint8

const (
	flagFinished flags = 1 << iota // it will write no more
	flagClosed                     // nor read
	flagOpen                       // it asks for the next connection on the queue pair, or grants that

	knownFlags = flagFinished | flagClosed | flagOpen
)

// A header begins every message. The rest is payload, and may be empty.
type header struct {
	flags    flags
	receives uint8  // posted since the last message
	order    order  // the least of theirs
	wish     order  // that the sender would like for the next Receives, or 0
	window   uint32 // bytes that the program has read since the last message
}

func (h header) put(b *[headerSize]byte) {
	b[0], b[1], b[2], b[3] = byte(h.flags), h.receives, byte(h.order), byte(h.wish)
	binary.LittleEndian.PutUint32(b[4:], h.window)
}

func parseHeader(b *[headerSize]byte) header {
	return header{flags: flags(b[0]), receives: b[1], order: order(b[2]), wish: order(b[3]), window: binary.LittleEndian.Uint32(b[4:])}
}
