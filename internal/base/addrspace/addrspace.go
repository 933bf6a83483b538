// Package addrspace tells whether memory of this process can be read or written.
//
// A card's driver finds that out by pinning every page. This package asks about whole
// mappings instead, so the cost does not grow with a buffer's size, and the pages
// of a sparse buffer stay unused.
package addrspace

import (
	"fmt"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
)

// Access is a set of ways to use memory.
type Access uint8

// The ways.
const (
	Read Access = 1 << iota
	Write
)

// A flaw is what is wrong with a byte.
type flaw string

const (
	unreadable flaw = "cannot be read"
	unmapped   flaw = "is not mapped"
	readOnly   flaw = "is mapped read-only"
)

func (f flaw) at(offset int) error { return badByteError{offset, f} }

type badByteError struct {
	offset int
	flaw   flaw
}

func (b badByteError) Error() string {
	return fmt.Sprintf("the byte at offset %d %s", b.offset, b.flaw)
}

// checkEnds is the least that can be checked on any system.
func checkEnds(buffer []byte) error {
	for _, offset := range [...]int{0, len(buffer) - 1} {
		if !canRead(&buffer[offset]) {
			return unreadable.at(offset)
		}
	}
	return nil
}

func canRead(at *byte) bool {
	return !Faults(func() { cpu.LoadByte(at) })
}
