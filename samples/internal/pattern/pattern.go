// Package pattern fills and checks messages for --verify.
//
// A byte depends on its offset and on the message's number. It differs from the
// same byte of the message before, so stale data never passes. Its top bit is
// set, so it is never taken for fresh memory or for a letter that a protocol
// uses as a signal.
package pattern

import (
	"encoding/binary"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/samples/internal/cli"
)

// word returns the eight bytes of a message that begin at offset.
func word(number uint64, offset int) uint64 {
	const step = 0x9E3779B97E4A7C15 // changes the low seven bits of every byte, with or without a carry
	x := uint64(offset) * 0xBF58476D1CE4E5B9
	return (x ^ x>>29 + number*step) | 0x8080808080808080
}

func byteAt(number uint64, offset int) byte {
	return byte(word(number, offset&^7) >> (offset & 7 * 8))
}

// Fill writes the pattern of the message with this number.
func Fill(message []byte, number uint64) {
	i := 0
	for ; i+8 <= len(message); i += 8 {
		binary.LittleEndian.PutUint64(message[i:], word(number, i))
	}
	for ; i < len(message); i++ {
		message[i] = byteAt(number, i)
	}
}

// Check returns an error that names the first byte that differs from Fill's.
func Check(message []byte, number uint64) error {
	i := 0
	for i+8 <= len(message) && binary.LittleEndian.Uint64(message[i:]) == word(number, i) {
		i += 8
	}
	for ; i < len(message); i++ {
		if want := byteAt(number, i); message[i] != want {
			return cli.Errorf(nd.DataError, "--verify: byte %d of message %d is %#02x, not %#02x; a peer that is another program sends no pattern",
				i, number, message[i], want)
		}
	}
	return nil
}
