package session

import (
	"encoding/binary"

	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/samples/internal/cli"
)

// GrantSize is the length of a Grant on the wire.
const GrantSize = 16

// A Grant tells a peer how to reach some memory.
type Grant struct {
	Token     nd.RemoteToken
	ReadLimit int // Reads that the owner serves at once
	Address   uint64
}

// Bind opens all of some memory to the peer, through a window. The grant may be
// sent at once, because a Send takes effect after an earlier Bind.
func (s *Session) Bind(memory Memory, rights nd.OpFlags) (Grant, error) {
	window, err := s.Adapter.CreateMemoryWindow()
	if err != nil {
		return Grant{}, err
	}
	s.onClose(window.Close)
	if err := s.QP.Bind(nil, memory.region, window, memory.Bytes, rights|nd.OpSilentSuccess); err != nil {
		return Grant{}, err
	}
	return Grant{Token: window.GetRemoteToken(), Address: mr.Address(memory.Bytes)}, nil
}

// Grant describes a part of the memory under the region's own token. Atomics need that,
// because a window never allows them.
func (m Memory) Grant(offset int) Grant {
	return Grant{Token: m.region.GetRemoteToken(), Address: mr.Address(m.Bytes[offset:])}
}

// Put writes g to the start of a message, laid out as Microsoft's samples do.
func (g Grant) Put(message []byte) {
	token, _ := g.Token.MarshalBinary() // never fails
	copy(message, token)
	binary.LittleEndian.PutUint32(message[4:], uint32(g.ReadLimit))
	binary.LittleEndian.PutUint64(message[8:], g.Address)
}

// ParseGrant reads what Put wrote.
func ParseGrant(message []byte) (Grant, error) {
	if len(message) < GrantSize {
		return Grant{}, cli.Errorf(nd.InvalidBufferSize,
			"the peer sent %d bytes, too few to describe a window; does it run the same sample?", len(message))
	}
	g := Grant{
		ReadLimit: int(binary.LittleEndian.Uint32(message[4:])),
		Address:   binary.LittleEndian.Uint64(message[8:]),
	}
	err := g.Token.UnmarshalBinary(message[:4])
	return g, err
}
