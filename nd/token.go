package nd

import (
	"encoding/binary"
	"fmt"
)

// A LocalToken names a registered region in an [SGE].
type LocalToken uint32

// A RemoteToken lets a peer Read or Write a region or window. It is opaque.
// To send one, use its binary marshalling: that gives the four bytes that
// Windows ND programs exchange, which a verbs program reads as a big-endian rkey.
type RemoteToken uint32

const remoteTokenSize = 4

// AppendBinary appends the token's four bytes to b. It never fails.
func (t RemoteToken) AppendBinary(b []byte) ([]byte, error) {
	return binary.LittleEndian.AppendUint32(b, uint32(t)), nil
}

// MarshalBinary returns the token's four bytes. It never fails.
func (t RemoteToken) MarshalBinary() ([]byte, error) { return t.AppendBinary(nil) }

// UnmarshalBinary sets the token from exactly four bytes.
func (t *RemoteToken) UnmarshalBinary(data []byte) error {
	if t == nil {
		return errNil("UnmarshalBinary", "receiver")
	}
	if len(data) != remoteTokenSize {
		return &Error{
			Op:     "UnmarshalBinary",
			Status: InvalidBufferSize,
			Detail: fmt.Sprintf("a remote token has %d bytes, not %d", remoteTokenSize, len(data)),
		}
	}
	*t = RemoteToken(binary.LittleEndian.Uint32(data))
	return nil
}
