package main

import (
	"encoding/binary"
	"fmt"

	"github.com/netdirect-go/netdirect/nd"
)

// A round is a number of iterations at one size. The client announces each in a
// message, and starts when the server has answered with an empty one. A round
// of no iterations ends the run.
type round struct{ size, iterations int }

// roundSize is the length of an announcement.
const roundSize = 16

func (r round) put(message []byte) {
	binary.LittleEndian.PutUint64(message, uint64(r.size))
	binary.LittleEndian.PutUint64(message[8:], uint64(r.iterations))
}

func parseRound(message []byte) round {
	return round{int(binary.LittleEndian.Uint64(message)), int(binary.LittleEndian.Uint64(message[8:]))}
}

// A grant names the target of Writes. It is the server's private data.
type grant struct {
	address uint64
	token   nd.RemoteToken
}

func (g grant) marshal() []byte {
	return append(binary.LittleEndian.AppendUint64(nil, g.address), must(g.token.MarshalBinary())...)
}

func parseGrant(data []byte) (g grant, err error) {
	const grantSize = 12
	if len(data) < grantSize {
		return g, fmt.Errorf("the server's private data has %d bytes, too few for a grant; give both ends the same -work", len(data))
	}
	g.address = binary.LittleEndian.Uint64(data)
	err = g.token.UnmarshalBinary(data[8:grantSize])
	return g, err
}
