package nd

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
)

// RemoteBufferSize is the length of a marshalled [RemoteBuffer].
const RemoteBufferSize = 20

// A RemoteBuffer describes memory of a peer: all that a Read, Write or atomic needs
// to reach it. Its owner gets one from the Remote method of a region or window, and
// sends it in a message or in private data.
//
// Its binary form has three big-endian fields, with nothing between them:
//
//	bytes  0 to  7   the address
//	bytes  8 to 15   the length
//	bytes 16 to 19   the rkey of verbs, which is how a RemoteToken marshals
type RemoteBuffer struct {
	Address uint64
	Length  int
	Token   RemoteToken
}

// Slice returns the length bytes that start offset bytes into b. Unless they are
// all within b, it fails with [InvalidParameter]; the peer would end the connection
// over a request outside its memory.
func (b RemoteBuffer) Slice(offset, length int) (RemoteBuffer, error) {
	if offset < 0 || length < 0 || offset > b.Length || length > b.Length-offset {
		return RemoteBuffer{}, &Error{
			Op:     "Slice",
			Status: InvalidParameter,
			Detail: fmt.Sprintf("%d bytes at offset %d are not within the remote buffer's %d bytes", length, offset, b.Length),
		}
	}
	return RemoteBuffer{Address: b.Address + uint64(offset), Length: length, Token: b.Token}, nil
}

// AppendBinary appends the binary form of b to data. It fails only if b cannot be
// memory, as with a negative length.
func (b RemoteBuffer) AppendBinary(data []byte) ([]byte, error) {
	if !isMemory(b.Address, uint64(b.Length)) {
		return data, errNotMemory("AppendBinary", InvalidParameter, b.Address, b.Length)
	}
	data = binary.BigEndian.AppendUint64(data, b.Address)
	data = binary.BigEndian.AppendUint64(data, uint64(b.Length))
	return b.Token.AppendBinary(data)
}

// MarshalBinary returns the binary form of b, or fails as AppendBinary does.
func (b RemoteBuffer) MarshalBinary() ([]byte, error) {
	return b.AppendBinary(make([]byte, 0, RemoteBufferSize))
}

// UnmarshalBinary sets b from its binary form. Only zeros may follow that, with
// which InfiniBand and RoCE pad private data. A failure leaves b unchanged.
func (b *RemoteBuffer) UnmarshalBinary(data []byte) error {
	const op = "UnmarshalBinary"
	if b == nil {
		return errNil(op, "receiver")
	}
	if len(data) < RemoteBufferSize || len(bytes.TrimRight(data, "\x00")) > RemoteBufferSize {
		return &Error{Op: op, Status: InvalidBufferSize, Detail: fmt.Sprintf("a remote buffer has %d bytes, not %d", RemoteBufferSize, len(data))}
	}
	address, length := binary.BigEndian.Uint64(data), binary.BigEndian.Uint64(data[8:])
	if !isMemory(address, length) {
		return errNotMemory(op, DataError, address, length)
	}
	b.Address, b.Length = address, int(length)
	return b.Token.UnmarshalBinary(data[16:RemoteBufferSize])
}

func isMemory(address, length uint64) bool {
	return length <= math.MaxInt && length <= math.MaxUint64-address
}

func errNotMemory[L int | uint64](op string, status Status, address uint64, length L) error {
	return &Error{Op: op, Status: status, Detail: fmt.Sprintf("no memory has %d bytes at %#x", length, address)}
}
