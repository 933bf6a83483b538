//go:build linux

package verbs

import (
	"encoding/binary"
	"unsafe"
)

func (wr *SendWR) extended() *extendedWR { return (*extendedWR)(unsafe.Pointer(wr)) }

// SetImmediate turns a Write into one with immediate data.
func (wr *SendWR) SetImmediate(immediate uint32) {
	wr.Opcode = OpWriteWithImmediate
	binary.BigEndian.PutUint32(wr.extended().immediate[:], immediate)
}

// SetAtomic turns a Write into an atomic on the same address. The operands take the place of RemoteKey.
func (wr *SendWR) SetAtomic(op Opcode, compareOrAdd, swap uint64) {
	e := wr.extended()
	wr.Opcode, e.atomicKey = op, wr.RemoteKey
	e.compareOrAdd, e.swap = compareOrAdd, swap
}
