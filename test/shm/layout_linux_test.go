package shm

import (
	"encoding/binary"

	"github.com/netdirect-go/netdirect/nd"
)

// This file spells out the format apart from the provider's own definitions, so that
// a change which needs a new version fails a test.

const version = 4

var le = binary.LittleEndian

// The shared memory. "Our" is the scripted peer, which is the connecting side.
const (
	areaSize             = 64<<10 + 4*ringSize
	ourSide, theirSide   = 0, 1024
	ourRings, theirRings = 64 << 10, 64<<10 + 2*ringSize

	ringSize            = 512 << 10
	lineSize            = 64
	requests, responses = 0, 1 // the rings of one side
)

// The words of a side.
const (
	consumedAt = 0 // one for each ring
	farewellAt = 128
	asleepAt   = 136
	copyingAt  = 256
	chunkAt    = 264
	loansAt    = 384
)

// sleepsForResponses is a bit of the word at asleepAt.
const sleepsForResponses = 4

// A record is its header, an acknowledgement and a body.
const ackAt, bodyAt = 8, 16

// The header of a record.
const (
	recordTag         = 1<<32 - 1
	recordLengthShift = 32
	recordKind        = 15 << 52

	recordSend, recordWrite, recordRead, recordResponse = 0 << 52, 1 << 52, 2 << 52, 3 << 52
	recordEmpty, recordImmediate, recordAdd, recordSwap = 4 << 52, 5 << 52, 6 << 52, 7 << 52

	recordLast, recordSolicited, recordWraps = 1 << 56, 1 << 57, 1 << 58
	recordHints, recordSkips                 = 3<<59 | 1<<62, 1 << 61
)

// wakesPerOffer is how many wake-ups that name their process bring an offer of a doorbell.
const wakesPerOffer = 4

// chunkSize is the most that a borrower copies at once.
const chunkSize = 1 << 20

// chunkWord returns what a borrower stores at chunkAt before a copy from start on.
func chunkWord(start int) uint64 { return uint64(start) + 1 }

func hello(packet, version byte, data string) []byte {
	const readLimit = 4
	return append([]byte{packet, 'n', 'd', 's', 'm', version, readLimit, readLimit, byte(len(data))}, data...)
}

// versionOf returns the version that a hello states.
func versionOf(hello []byte) byte { return hello[5] }

func tag(position uint64) uint64 { return position&recordTag | 1 }

// layout returns where in its record a fragment starts, and the position of the next record.
func layout(position, header uint64) (dataAt, length int, next uint64) {
	dataAt, length, next = bodyAt, int(header>>recordLengthShift&0xfffff), position+lineSize
	switch header & recordKind {
	case recordWrite, recordRead:
		dataAt = 32
	case recordImmediate:
		dataAt = 40
	case recordAdd, recordSwap:
		dataAt = 48
	}
	if dataAt+length > lineSize {
		dataAt, next = lineSize, next+uint64(length+lineSize-1)&^(lineSize-1)
	}
	if header&recordWraps != 0 {
		next = (next + ringSize - 1) / ringSize * ringSize
	} else if header&recordSkips != 0 {
		next += 2 * lineSize
	}
	return dataAt, length, next
}

// targetBody is the start of the body of a Write or Read.
func targetBody(address uint64, token nd.RemoteToken, length int) []byte {
	wire, _ := token.MarshalBinary()
	return le.AppendUint32(le.AppendUint32(le.AppendUint64(nil, address), binary.BigEndian.Uint32(wire)), uint32(length))
}

func atomicBody(address uint64, token nd.RemoteToken, value, compare uint64) []byte {
	return le.AppendUint64(le.AppendUint64(targetBody(address, token, 8), value), compare)
}

func immediateBody(address uint64, token nd.RemoteToken, left int, immediate, length uint32) []byte {
	return le.AppendUint32(le.AppendUint32(targetBody(address, token, left), immediate), length)
}
