package shm

import (
	"sync/atomic"

	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/soft"
)

// This file is what all versions of the shared memory's format have in common. The
// peer can change any of that memory at any time, so each value is read once, and
// checked before it is used.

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

// A side is what one end publishes. Words that change at different times have
// 128 bytes to themselves, since processors fetch lines in pairs.
type side struct {
	consumed [2]uint64 // how much of each of the peer's rings is dealt with
	_        [112]byte
	farewell atomic.Uint64 // 0 while the connection lasts
	asleep   atomic.Uint32 // the news to wake this side for; the peer clears it as it does
	_        [116]byte
	copying  uint64 // 1 + the index of the peer's loan that this side is using, in 32 bits
	chunk    uint64 // 1 + where in the loan that copy starts; 0 from a peer that does not say
	_        [112]byte
	loans    [maxLoans]atomic.Uint64 // the serial number of each live loan, or 0
}

// News is what a sleeping side waits for.
type news uint32

const (
	newRequests news = 1 << iota // in version 1 also responses
	newAcks
	newResponses
)

// abandoned replaces copying when the lender has given up waiting.
const abandoned = 1<<32 - 1

// A kind says what a fragment is part of.
type kind uint8

const (
	kindSend kind = iota
	kindWrite
	kindRead
	kindResponse // to a Read, or with the old value to an atomic
)

var kinds = [soft.Opcodes]kind{
	wv.OpSend: kindSend, wv.OpWrite: kindWrite, wv.OpRead: kindRead, soft.OpResponse: kindResponse, soft.OpAtomicResponse: kindResponse,
	wv.OpWriteWithImmediate: kindWriteWithImmediate, wv.OpFetchAndAdd: kindFetchAndAdd, wv.OpCompareAndSwap: kindCompareAndSwap,
}

func kindOf(m *soft.Message) kind { return kinds[m.Op%soft.Opcodes] }

func (k kind) hasTarget() bool { return k == kindWrite || k == kindRead }

// A target is an address, a key, and the bytes left in the message: 8, 4 and 4
// bytes in little-endian order.
const targetSize = 16

func putTarget(b []byte, m *soft.Message) {
	r := m.Request
	le.PutUint64(b, r.RemoteAddress+uint64(m.Done))
	le.PutUint32(b[8:], uint32(r.RemoteKey))
	le.PutUint32(b[12:], uint32(r.Length-m.Done))
}

func parseTarget(b *[bodySize]byte) soft.Target {
	return soft.Target{Address: le.Uint64(b[:]), Key: wv.Key(le.Uint32(b[8:])), Length: int(le.Uint32(b[12:]))}
}

// A farewell has, from the lowest bit: the number of the refused message (32
// bits), the soft.Refusal (8), and flags. Reads and atomics are numbered from 1.
// Sends and Writes are numbered together from 0, and only in version 1.
type farewell uint64

const (
	refusalShift          = 32
	ofReadFlag   farewell = 1 << 62
	endedFlag    farewell = 1 << 63
)

func (f farewell) number() uint32        { return uint32(f) }
func (f farewell) refusal() soft.Refusal { return soft.Refusal(f >> refusalShift) }
