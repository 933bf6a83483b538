package sharedmem

import (
	"log/slog"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
)

// An obstacle says why a block cannot be lent, and what to do about it.
type obstacle string

var (
	pinned obstacle = "the allocation has been registered with an RDMA device; use another one for peers on shm"
	moved  obstacle = "a peer stopped in the middle of a copy, and the allocation was taken back for good; allocate a new one"
)

// CheckLendable returns nil if a grant of buffer lets a peer map it, and otherwise why not.
func CheckLendable(buffer []byte) error {
	if b := lookUp(buffer); b != nil {
		return b.checkLendable(buffer)
	}
	return fault.New(nd.NotSupported, "the %d bytes at %#x are not from mr.Alloc", len(buffer), cpu.Address(buffer))
}

// LogIfNotLendable logs, once for each block, why a grant of buffer will get no direct copies.
// It logs nothing for memory outside a block, where the program expects none.
func LogIfNotLendable(log *slog.Logger, buffer []byte) {
	if b := lookUp(buffer); b != nil {
		if err := b.checkLendable(buffer); err != nil && !b.logged.Swap(true) {
			log.Info("peers get no direct access to memory from mr.Alloc", "reason", fault.Explanation(err))
		}
	}
}

func (b *Block) checkLendable(part []byte) error {
	if reason := b.obstacle.Load(); reason != nil {
		return fault.New(nd.NotSupported, "%s", *reason)
	}
	if len(part) != len(b.data) {
		return fault.New(nd.NotSupported,
			"the buffer has %d of the allocation's %d bytes, and a peer can only map all of them; grant all, or give this part an Alloc of its own",
			len(part), len(b.data))
	}
	return nil
}
