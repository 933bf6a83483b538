package shm

import (
	"encoding/binary"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/sglist"
	"github.com/netdirect-go/netdirect/wv/internal/soft"
)

// This file is the requests that ND2 lacks, in version 2 of the format. Each starts
// with a target, and its other parameters follow in little-endian order.

const (
	// Each fragment has the immediate value and the length of the whole Write, in 4 bytes
	// each. The last uses up a Receive.
	kindWriteWithImmediate kind = 5

	// An atomic has the value to add or swap in, and that to compare, in 8 bytes each, and no data.
	kindFetchAndAdd    kind = 6
	kindCompareAndSwap kind = 7
)

const immediateSize, operandsSize = 8, 16 // of those parameters

// putParameters fills the body for a message that is no Send or Write, and returns flags for its header.
func (l *link) putParameters(body *[bodySize]byte, m *soft.Message) header {
	switch m.Op {
	case wv.OpRead:
		putTarget(body[:], m)
	case wv.OpFetchAndAdd, wv.OpCompareAndSwap:
		a := l.pair.AtomicOf(m.Request)
		putTarget(body[:], m)
		le.PutUint64(body[targetSize:], a.Value)
		le.PutUint64(body[targetSize+8:], a.Compare)
	case wv.OpWriteWithImmediate:
		putTarget(body[:], m)
		le.PutUint32(body[targetSize:], m.Immediate)
		le.PutUint32(body[targetSize+4:], uint32(m.Length))
		if m.Flags&nd.OpSendAndSolicitEvent != 0 {
			return solicitedFlag
		}
	}
	return 0
}

// placeExtension is placeRDMA for the kinds that version 1 does not have.
func (l *link) placeExtension(h header, body *[bodySize]byte, data []byte) bool {
	switch k := h.kind(); {
	case l.mapping.version == 1:
	case k == kindWriteWithImmediate:
		return l.placeImmediate(h, body, data)
	case k == kindFetchAndAdd:
		return l.serveAtomic(wv.OpFetchAndAdd, body)
	case k == kindCompareAndSwap:
		return l.serveAtomic(wv.OpCompareAndSwap, body)
	}
	l.malformed("a fragment has the unknown kind %d", h.kind())
	return false
}

func (l *link) placeImmediate(h header, body *[bodySize]byte, data []byte) bool {
	last := h&lastFlag != 0
	if last && !l.pair.HasReceive() || !l.placeWrite(parseTarget(body), data, h) {
		return false
	}
	if last {
		l.pair.ReceivedImmediate(le.Uint32(body[targetSize:]), int(le.Uint32(body[targetSize+4:])), h&solicitedFlag != 0)
	}
	return true
}

func (l *link) serveAtomic(op wv.Opcode, body *[bodySize]byte) bool {
	word := parseTarget(body)
	a := soft.Atomic{Op: op, Operands: wv.Operands{Value: le.Uint64(body[targetSize:]), Compare: le.Uint64(body[targetSize+8:])}}
	l.reads++
	if !l.pair.ServeAtomic(&a, word.Address, word.Key, l.reads) {
		return false
	}
	l.lend(word.Key)
	return true
}

// applyAtomic carries out m on a word that is lent.
func (l *link) applyAtomic(m *soft.Message, word []byte) {
	a := l.pair.AtomicOf(m.Request)
	old := a.Apply(word)
	binary.NativeEndian.PutUint64(sglist.Bytes(&m.SGList[0]), old)
	m.Done = wv.AtomicSize
}

// A copy that the lender has given up on is made again, but an atomic might then count twice.
var errAtomicInDoubt = fault.New(nd.IOTimeout,
	"this process stood still in the middle of an atomic while the peer took its memory back, so the word may or may not have changed")
