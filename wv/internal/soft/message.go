package soft

import (
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/sglist"
)

const (
	// OpResponse is the Op of the answer to a peer's Read, which is otherwise like a Write.
	// All opcodes above it are beyond ND2.
	OpResponse = wv.OpNop + 1
	// OpAtomicResponse is that of the answer to an atomic, whose data is the old value in host order.
	OpAtomicResponse = wv.OpWriteWithImmediate + 1
	// Opcodes is a power of two above them all.
	Opcodes = 16
)

// A Message is a request whose memory a link reads or fills, in any number of passes.
// For a peer's Read or Write, the request is the engine's own.
type Message struct {
	*wv.Request
	Done int // bytes passed so far
}

// Take passes and returns the next bytes: at least one, and at most limit. The
// message must have some left.
func (m *Message) Take(limit int) []byte {
	list, offset := m.SGList, m.Done
	for offset >= int(list[0].Length) {
		list, offset = list[1:], offset-int(list[0].Length)
	}
	piece := sglist.Bytes(&list[0])[offset:]
	piece = piece[:min(len(piece), limit)]
	m.Done += len(piece)
	return piece
}

// CopyTo fills dst with the next bytes, of which there must be enough. The last lands last.
func (m *Message) CopyTo(dst []byte, mode sglist.Mode) {
	sglist.Gather(dst, m.SGList, m.Done, mode)
	m.Done += len(dst)
}

// CopyFrom is CopyTo in the other direction.
func (m *Message) CopyFrom(src []byte, mode sglist.Mode) {
	sglist.Scatter(src, m.SGList, m.Done, mode)
	m.Done += len(src)
}
