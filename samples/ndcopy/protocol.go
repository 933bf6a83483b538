package main

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/samples/internal/cli"
)

// ourGreeting begins the private data of both sides. Its last byte is the version.
const ourGreeting = "ndcopy\x02"

const (
	// credits is how many messages a sender may have under way. Each has a
	// Receive waiting for it, since on some cards a Send without one is fatal.
	credits = 4

	messageSize = 8096 // as in MS-MPI
	replySize   = 512
	headerSize  = 24
	eagerLimit  = messageSize - headerSize
	pieceSize   = 256 << 10
	maxName     = 255

	groupAndOthers = 0o077 // the permissions that a sender may withhold
)

type kind uint8

// The sender's messages, each of which costs a credit, and the receiver's replies.
const (
	kindOpen       kind = iota + 1 // the body is the name, and length has the permissions to withhold
	kindEager                      // the body is a piece
	kindRendezvous                 // a piece of length bytes is at address, under token
	kindDone                       // the file has length bytes, and the checksum

	kindFetched // the oldest rendezvous buffer is free again
	kindCredit  // one more message may be sent
	kindStored  // the file is on disk under its name
	kindFailed  // the body says why
)

// A message is a header, and then the body:
//
//	0  kind   1  zero   4  token or checksum   8  length   16  address
//
// Numbers are little-endian.
type message struct {
	kind            kind
	token           nd.RemoteToken
	checksum        uint32
	length, address uint64
	body            []byte
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (m message) appendTo(b []byte) []byte {
	b = append(b, byte(m.kind), 0, 0, 0)
	if m.kind == kindRendezvous {
		b, _ = m.token.AppendBinary(b) // never fails
	} else {
		b = binary.LittleEndian.AppendUint32(b, m.checksum)
	}
	b = binary.LittleEndian.AppendUint64(b, m.length)
	b = binary.LittleEndian.AppendUint64(b, m.address)
	return append(b, m.body...)
}

// parseMessage returns a message whose body is a part of b.
func parseMessage(b []byte) (message, error) {
	if len(b) < headerSize {
		return message{}, violation("a message has %d bytes, and its header needs %d", len(b), headerSize)
	}
	m := message{
		kind:     kind(b[0]),
		checksum: binary.LittleEndian.Uint32(b[4:]),
		length:   binary.LittleEndian.Uint64(b[8:]),
		address:  binary.LittleEndian.Uint64(b[16:]),
		body:     b[headerSize:],
	}
	if m.kind == kindRendezvous && (m.length == 0 || m.length > pieceSize) {
		return message{}, violation("a piece has %d bytes, outside 1 to %d", m.length, pieceSize)
	}
	err := m.token.UnmarshalBinary(b[4:8])
	return m, err
}

func violation(format string, args ...any) error {
	return cli.Errorf(nd.ConnectionAborted, "the peer broke the protocol: "+format, args...)
}
