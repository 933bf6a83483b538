package shm

import (
	"sync/atomic"
	"unsafe"

	"github.com/netdirect-go/netdirect/wv/internal/soft"
)

// This file and ring_linux.go are the format of the shared memory. The peer can change any
// of that memory at any time, so each value is read once, and checked before it is used.

const (
	maxLoans = 64
	lineSize = 64
)

// A role is an index into the shared memory, where each side writes its own part.
type role int

const (
	connectorRole role = iota
	acceptorRole
)

// A stream is one of the two that each side writes. Responses have their own, so
// that a Send which waits for a Receive does not hold them up.
type stream int

const (
	requests stream = iota
	responses
)

// An area is the memory of one connection.
type area struct {
	sides [2]side
	_     [64<<10 - 2*unsafe.Sizeof(side{})]byte // so that the rings start on a page of any size
	rings [2][2]ring                             // by role and stream
}

// A side is what one end publishes. Words that change at different times have
// 128 bytes to themselves, since processors fetch lines in pairs.
type side struct {
	acknowledged [2]uint64 // how much of each of the peer's rings is dealt with; see ack_linux.go
	_            [112]byte
	farewell     atomic.Uint64 // 0 while the connection lasts
	asleep       atomic.Uint32 // the events to wake this side for; the peer clears it as it does
	_            [116]byte
	copying      uint64        // 1 + the index of the peer's loan that this side is using, or 0
	chunk        uint64        // 1 + where in the loan that copy starts
	direct       [2]soft.Tally // this side's direct copies: to the peer's memory, and from it
	_            [80]byte
	loans        [maxLoans]atomic.Uint64 // the serial number of each live loan, or 0
	taken        uint64                  // like acknowledged[requests], but never late
	_            [120]byte
}

// Events are what a sleeping side waits for.
type events uint32

const (
	newRequests events = 1 << iota
	newAcks
	newResponses
)

// abandoned replaces copying when the lender has given up waiting.
const abandoned = 1<<32 - 1

// A farewell has, from the lowest bit: the number of a refused Read or atomic, counted
// from 1 (32 bits), the soft.Refusal (8), and flags.
type farewell uint64

const (
	refusalShift          = 32
	ofReadFlag   farewell = 1 << 62
	endedFlag    farewell = 1 << 63
)

func (f farewell) number() uint32        { return uint32(f) }
func (f farewell) refusal() soft.Refusal { return soft.Refusal(f >> refusalShift) }

// A doorbell is a file of its own, which the connections between two processes share.
type doorbell struct {
	armings atomic.Uint64 // counts the times that its owner has asked for a packet
	rung    [doorbellWords]atomic.Uint64
}

const (
	doorbellSize  = lineSize
	doorbellBits  = 8 * (lineSize - 8)
	doorbellWords = doorbellBits / 64
)
