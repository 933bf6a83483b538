package shm

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

const (
	mib                  = 1 << 20
	sparseSize, usedSize = 1 << 30, 4 * mib
)

var page = os.Getpagesize()

// A sparseLoan is a large allocation, of which a raw peer has written a little.
type sparseLoan struct {
	*rawPeer
	end           *fixture.End
	region        *mr.MemoryRegion
	window        *mr.MemoryWindow // nil if the region grants
	block, mapped []byte
	blockFile     int
	index         int
}

func lendSparse(t *testing.T, byWindow bool) *sparseLoan {
	block, err := mr.Alloc(sparseSize)
	fixture.Must(t, err)
	t.Cleanup(func() { fixture.Must(t, mr.Free(block)) })
	l := &sparseLoan{end: newEnd(t), block: block}
	l.rawPeer = join(t, l.end)
	granted := l.end.Register(block, nd.MRAllowRemoteWrite)
	l.region = granted.Region
	token := granted.Token()
	if byWindow {
		l.window = l.end.NewWindow()
		fixture.Must(t, l.end.Bind(nil, l.region, l.window, block, nd.OpAllowWrite))
		l.end.Expect(fixture.Done(nd.RequestTypeBind, nil))
		token = l.window.GetRemoteToken()
	}
	l.write(granted.At(0), token, "x")
	offer, file := l.hear()
	l.blockFile, l.mapped, l.index = file, l.mapFile(file, sparseSize), int(offer[1])
	copy(l.mapped, fixture.Pattern(1, usedSize))
	return l
}

// stall has the peer begin a copy from start on, and stop.
func (l *sparseLoan) stall(start int) { l.beginCopy(l.index, start) }

// residentBytes counts the pages of memory that exist.
func residentBytes(t *testing.T, memory []byte) int {
	resident := make([]byte, len(memory)/page)
	_, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&memory[0])), uintptr(len(memory)), uintptr(unsafe.Pointer(&resident[0])))
	if errno != 0 {
		t.Fatal(errno)
	}
	return bytes.Count(resident, []byte{1}) * page
}

// expectSparse allows for huge pages.
func expectSparse(t *testing.T, block []byte) {
	t.Helper()
	if resident := residentBytes(t, block); resident > sparseSize/8 {
		t.Fatalf("%d MiB are resident, and %d were in use", resident/mib, usedSize/mib)
	}
}

// isShared reports whether a store of the peer's reaches the block.
func (l *sparseLoan) isShared(offset int) bool {
	before := l.block[offset]
	l.mapped[offset] = ^before
	return l.block[offset] != before
}

var waysToTakeBack = map[string]struct {
	byWindow bool
	takeBack func(*sparseLoan) error
}{
	"Deregister":     {false, func(l *sparseLoan) error { return l.region.Deregister() }},
	"region Close":   {true, func(l *sparseLoan) error { return l.region.Close() }},
	"window Close":   {true, func(l *sparseLoan) error { return l.window.Close() }},
	"adapter Close":  {false, func(l *sparseLoan) error { return l.end.Adapter.Close() }},
	"Close and then": {false, func(l *sparseLoan) error { return errors.Join(l.end.Close(), l.region.Deregister()) }},
	"Invalidate": {true, func(l *sparseLoan) error {
		defer l.end.Next(nd.RequestTypeInvalidate) // which the peer's death may cancel
		return l.end.Invalidate(nil, l.window, 0)
	}},
}

func TestOnlyTheChunkThatAStoppedPeerCopiesIsMoved(t *testing.T) {
	for name, way := range waysToTakeBack {
		for _, start := range []int{0, usedSize - 100, sparseSize - 5} {
			t.Run(fmt.Sprint(name, " at ", start), func(t *testing.T) {
				t.Parallel()
				l := lendSparse(t, way.byWindow)
				l.block[sparseSize-1] = 7
				l.stall(start)
				fixture.Must(t, way.takeBack(l))

				expectSparse(t, l.block)
				fixture.SameBytes(t, "the used part", l.block[:usedSize], fixture.Pattern(1, usedSize))
				fixture.Equal(t, "the last byte", l.block[sparseSize-1], 7)
				for _, offset := range []int{start, min(start+chunkSize, sparseSize) - 1} {
					fixture.Equal(t, fmt.Sprint("whether the peer reaches byte ", offset), l.isShared(offset), false)
				}
				fixture.Equal(t, "whether the rest has stayed", l.isShared(sparseSize/2), true)
			})
		}
	}
}

func TestAChunkOutsideTheLoanMovesNothing(t *testing.T) {
	for _, chunk := range []uint64{chunkWord(-1), chunkWord(sparseSize), 1 << 63, 1<<64 - 1} {
		t.Run(strconv.FormatUint(chunk, 10), func(t *testing.T) {
			t.Parallel()
			l := lendSparse(t, false)
			l.stall(0)
			l.word(ourSide + chunkAt).Store(chunk)
			fixture.Must(t, l.region.Deregister())
			fixture.Equal(t, "the bytes that have moved", privateBytes(t, l.block), 0)
			expectSparse(t, l.block)
		})
	}
}

// The program counts in each page of the chunk while that moves.
func TestAMoveLosesNoStoreOfTheProgram(t *testing.T) {
	l := lendSparse(t, false)
	l.stall(usedSize)
	var counters []*atomic.Uint32
	for offset := usedSize; offset < usedSize+chunkSize; offset += page {
		counters = append(counters, (*atomic.Uint32)(unsafe.Pointer(&l.block[offset])))
	}
	var moved atomic.Bool
	var rounds uint32
	done := fixture.Go(t, func() error {
		for ; !moved.Load(); rounds++ {
			for _, counter := range counters {
				counter.Add(1)
			}
		}
		return nil
	})
	fixture.Must(t, l.region.Deregister())
	moved.Store(true)
	fixture.Must(t, done())
	fixture.Equal(t, "the bytes that have moved", privateBytes(t, l.block), chunkSize)
	for i, counter := range counters {
		fixture.Equal(t, fmt.Sprint("the count in page ", i), counter.Load(), rounds)
	}
}

func TestAMoveSurvivesWhatThePeerAndTheProgramDidToThePages(t *testing.T) {
	l := lendSparse(t, false)
	for name, err := range map[string]error{
		"shrink": unix.Ftruncate(l.blockFile, 0),
		"grow":   unix.Fallocate(l.blockFile, unix.FALLOC_FL_KEEP_SIZE, sparseSize, mib),
		"seal":   errorOf(unix.FcntlInt(uintptr(l.blockFile), unix.F_ADD_SEALS, unix.F_SEAL_FUTURE_WRITE)),
	} {
		if !errors.Is(err, unix.EPERM) {
			t.Errorf("the peer's attempt to %s the file gave %v, want EPERM", name, err)
		}
	}
	const half = chunkSize / 2
	fixture.Must(t, unix.Fallocate(l.blockFile, unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, 0, half))
	fixture.Must(t, unix.Mprotect(l.block[half:chunkSize], unix.PROT_NONE))
	l.stall(0)
	fixture.Must(t, l.region.Deregister())
	fixture.Must(t, unix.Mprotect(l.block[half:chunkSize], unix.PROT_READ))
	fixture.SameBytes(t, "the used part", l.block[:usedSize], append(make([]byte, half), fixture.Pattern(1, usedSize)[half:]...))
}

func errorOf[V any](_ V, err error) error { return err }

func TestFreeGivesBackThePagesThatAPeerStillMaps(t *testing.T) {
	var file int
	t.Run("lent", func(t *testing.T) {
		l := lendSparse(t, false)
		var err error
		file, err = unix.FcntlInt(uintptr(l.blockFile), unix.F_DUPFD_CLOEXEC, 0)
		fixture.Must(t, err)
		l.stall(0)
	})
	defer unix.Close(file)
	var stat unix.Stat_t
	fixture.Must(t, unix.Fstat(file, &stat))
	fixture.Equal(t, "the file's blocks", stat.Blocks, 0)
}

// A socket that is closed is all that a process sees of its peer's death. It is too
// late if the wait is over by then, so one attempt that is in time is proof enough.
func TestADeadPeerNeedsNoMove(t *testing.T) {
	for name, way := range waysToTakeBack {
		t.Run(name, func(t *testing.T) {
			for range 5 {
				l := lendSparse(t, way.byWindow)
				l.stall(0)
				died := fixture.Go(t, func() error {
					l.await(func() bool { return l.word(theirSide+loansAt).Load() == 0 })
					return l.conn.Close()
				})
				fixture.Must(t, errors.Join(way.takeBack(l), died()))
				if l.isShared(0) {
					return
				}
			}
			t.Fatal("the buffer has moved")
		})
	}
}

// stopInACopy has a second process Write a little of a large allocation again and again, and
// stops it until that catches it in a copy. In that process it returns once a Write has failed.
func stopInACopy(t *testing.T) (_ *voice, _ *fixture.End, _ fixture.Buffer, peer int) {
	block, err := mr.Alloc(sparseSize)
	fixture.Must(t, err)
	t.Cleanup(func() { fixture.Must(t, mr.Free(block)) })
	v := duet(t)
	end, granted := v.connected(qp.Config{}), v.Register(block, nd.MRAllowRemoteWrite)
	address, token := v.swapPlaces(granted.At(0), granted.Token())
	peer = swap(v, os.Getpid())
	if v.isClient {
		for source := v.Filled(1, usedSize); end.Write(nil, source.All(), address+sparseSize/2, token, 0) == nil; {
			if end.Next(nd.RequestTypeWrite).Err() != nil {
				break
			}
		}
		return v, end, granted, peer
	}

	copying := areaWord(t, ourSide+copyingAt)
	t.Cleanup(func() { _ = unix.Kill(peer, unix.SIGCONT) })
	fixture.Eventually(t, func() error {
		fixture.Must(t, unix.Kill(peer, unix.SIGSTOP))
		fixture.Must(t, unix.Waitid(unix.P_PID, peer, new(unix.Siginfo), unix.WSTOPPED, nil))
		if copying.Load() != 0 {
			return nil
		}
		return errors.Join(errors.New("the peer is not copying"), unix.Kill(peer, unix.SIGCONT))
	})
	return v, end, granted, peer
}

func TestAProcessThatIsKilledDuringCloseCommitsNothing(t *testing.T) {
	v, end, granted, peer := stopInACopy(t)
	v.killed = true
	loan, closed := areaWord(t, theirSide+loansAt), fixture.Go(t, end.Close)
	fixture.Eventually(t, func() error {
		if loan.Load() != 0 {
			return errors.New("the loan is not withdrawn")
		}
		return nil
	})
	fixture.Must(t, errors.Join(unix.Kill(peer, unix.SIGKILL), closed(), granted.Region.Deregister()))
	expectSparse(t, granted.Bytes)
}

func TestAStoppedProcessCostsOneChunk(t *testing.T) {
	v, _, granted, peer := stopInACopy(t)
	if v.isClient {
		v.meet()
		return
	}
	block := granted.Bytes
	fixture.Must(t, granted.Region.Deregister())
	expectSparse(t, block)
	if moved := privateBytes(t, block); moved > chunkSize+page {
		t.Errorf("%d MiB have moved, want one chunk", moved/mib)
	}

	used := block[sparseSize/2:][:usedSize]
	clear(used)
	fixture.Must(t, unix.Kill(peer, unix.SIGCONT))
	v.meet()
	fixture.SameBytes(t, "the buffer, after the peer has gone on", used, make([]byte, usedSize))
}

// A mapping is a line of /proc/self/maps.
type mapping struct {
	start, end uint64
	line       string
}

func mappings(t *testing.T) (all []mapping) {
	text, err := os.ReadFile("/proc/self/maps")
	fixture.Must(t, err)
	for line := range strings.Lines(string(text)) {
		m := mapping{line: line}
		_, err := fmt.Sscanf(line, "%x-%x", &m.start, &m.end)
		fixture.Must(t, err)
		all = append(all, m)
	}
	return all
}

func privateBytes(t *testing.T, block []byte) (size int) {
	start, end := mr.Address(block), mr.Address(block)+uint64(len(block))
	for _, m := range mappings(t) {
		if m.start < end && m.end > start && strings.Contains(m.line, " rw-p ") {
			size += int(min(m.end, end) - max(m.start, start))
		}
	}
	return size
}

// areaWord returns a word in the shared memory of the process's only connection.
func areaWord(t *testing.T, offset int) *atomic.Uint64 {
	for _, m := range mappings(t) {
		if strings.Contains(m.line, "netdirect-shm") {
			return (*atomic.Uint64)(unsafe.Add(nil, m.start+uint64(offset)))
		}
	}
	t.Fatal("there is no connection")
	return nil
}
