package shm

import (
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/internal/base/sharedmem"
	"github.com/netdirect-go/netdirect/internal/base/spin"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/soft"
)

// A peer that uses a key for all of a block from mr.Alloc has shown that it was
// granted the block. It is then lent a mapping, and makes its later Reads,
// Writes and atomics itself.

// An offer is the packet's type, the loan's index, whether it allows Reads and
// whether Writes; in little-endian order the key (4 bytes), the serial number, the
// address and the size (8 each); and whether it allows atomics.
const offerSize = 33

type lender struct {
	loans  []*loan // by index
	serial uint64
}

// A loan is a sharedmem.Loan. Its methods run without the queue pair's lock.
type loan struct {
	soft.Lease
	link    *link
	index   int
	settled atomic.Bool // frees the index
}

// lend offers the peer the block that key grants, if it is one and not lent yet.
func (l *link) lend(key wv.Key) {
	lease, ok := l.Responder.LeaseOf(key)
	if !ok || slices.ContainsFunc(l.loans, func(o *loan) bool { return o.Key == key && !o.settled.Load() }) {
		return
	}
	index := slices.IndexFunc(l.loans, func(o *loan) bool { return o.settled.Load() })
	if index < 0 {
		index = len(l.loans)
	}
	if index == maxLoans {
		return
	}
	lease.Block.Lend(func(file int) sharedmem.Loan {
		l.serial++
		l.mine.loans[index].Store(l.serial)
		if l.offer(index, lease, file) != nil {
			l.mine.loans[index].Store(0)
			return nil // the ring serves as before
		}
		if index == len(l.loans) {
			l.loans = append(l.loans, nil)
		}
		l.loans[index] = &loan{Lease: lease, link: l, index: index}
		return l.loans[index]
	})
}

func flag(set bool) byte {
	if set {
		return 1
	}
	return 0
}

func (l *link) offer(index int, lease soft.Lease, file int) (err error) {
	key, rights, memory := lease.Key, lease.Rights, lease.Block.Data()
	writable := rights&soft.RemoteWrite != 0
	if rights&(soft.RemoteWrite|soft.RemoteAtomic) == 0 {
		if file, err = unix.Open("/proc/self/fd/"+strconv.Itoa(file), unix.O_RDONLY|unix.O_CLOEXEC, 0); err != nil {
			return err
		}
		defer unix.Close(file)
	}
	b := []byte{byte(packetLoan), byte(index), flag(rights&soft.RemoteRead != 0), flag(writable)}
	b = le.AppendUint64(le.AppendUint32(b, uint32(key)), l.serial)
	b = le.AppendUint64(le.AppendUint64(b, cpu.Address(memory)), uint64(len(memory)))
	b = append(b, flag(rights&soft.RemoteAtomic != 0))
	return sendPacket(l.fd, b, file)
}

// withdrawLoans withdraws all, and returns those that are not settled.
func (l *link) withdrawLoans() []*loan {
	open := slices.DeleteFunc(l.loans, func(o *loan) bool { return o.settled.Load() })
	for _, o := range open {
		o.Withdraw()
	}
	l.loans = nil
	return open
}

// Withdraw implements sharedmem.Loan. The borrower announces a copy and then
// checks the loan, so either it sees this or Settle sees its copy.
func (o *loan) Withdraw() { o.link.mine.loans[o.index].Store(0) }

// Settle implements sharedmem.Loan.
func (o *loan) Settle(deadline time.Time) sharedmem.Extent {
	defer o.settled.Store(true)
	defer cpu.Sync()
	const yields = 1000
	copying, mark := &o.link.peer.copying, uint64(o.index+1)
	for tries := 0; atomic.LoadUint64(copying) == mark; tries++ {
		switch {
		case tries < yields:
			spin.Yield()
		case o.link.peerHasLeft():
			return sharedmem.Extent{}
		case time.Now().Before(deadline):
			time.Sleep(time.Millisecond)
		default:
			atomic.CompareAndSwapUint64(copying, mark, abandoned)
			return o.chunkInUse()
		}
	}
	return sharedmem.Extent{}
}

// chunkInUse returns what the borrower's present copy may touch. If it has gone on to
// another by now, that one has found the loan withdrawn, and any answer will do.
func (o *loan) chunkInUse() sharedmem.Extent {
	size := len(o.Block.Data())
	if start := atomic.LoadUint64(&o.link.peer.chunk) - 1; start < uint64(size) {
		return sharedmem.Extent{Start: int(start), End: int(start) + min(directChunk, size-int(start))}
	}
	return sharedmem.Extent{} // no copy starts outside the block
}

// peerHasLeft reports whether the peer has shut its socket, after which it copies no more.
// It needs no lock, since the socket stays open until all loans are settled.
func (l *link) peerHasLeft() bool {
	socket := [1]unix.PollFd{{Fd: int32(l.fd), Events: unix.POLLRDHUP}}
	_, _ = unix.Poll(socket[:], 0) // a failure reports no event
	return socket[0].Revents&unix.POLLRDHUP != 0
}
