package shm

import (
	"bytes"
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

const (
	loansPerConnection = 64
	offeredName        = "offered"
)

// A lendingPeer offers loans that nobody has asked for.
type lendingPeer struct {
	*rawPeer
	serial uint64
}

func newLendingPeer(t *testing.T, node *fixture.Node) *lendingPeer {
	return &lendingPeer{rawPeer: join(t, node.NewEnd(qp.Config{}))}
}

func newFile(t *testing.T, size int64, seals int) int {
	file, err := unix.MemfdCreate(offeredName, unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	fixture.Must(t, err)
	t.Cleanup(func() { _ = unix.Close(file) })
	fixture.Must(t, unix.Ftruncate(file, size))
	fixture.Must(t, errorOf(unix.FcntlInt(uintptr(file), unix.F_ADD_SEALS, seals)))
	return file
}

func (p *lendingPeer) offer(index int, size uint64, files ...int) {
	p.serial++
	p.word(ourSide + loansAt + 8*index).Store(p.serial)
	packet := le.AppendUint64(le.AppendUint32([]byte{'L', byte(index), 1, 1}, uint32(p.serial)), p.serial)
	p.sendFiles(append(le.AppendUint64(le.AppendUint64(packet, 0x1000), size), 0), files...)
}

func (p *lendingPeer) sendFiles(packet []byte, files ...int) {
	_, _, err := p.conn.WriteMsgUnix(packet, unix.UnixRights(files...), nil)
	fixture.Must(p.t, err)
}

// awaitTaken returns once the other end has dealt with every packet so far.
func (p *lendingPeer) awaitTaken() {
	p.say([]byte{'W'})
	raw, err := p.conn.SyscallConn()
	fixture.Must(p.t, err)
	p.await(func() bool {
		var unread int
		fixture.Must(p.t, raw.Control(func(fd uintptr) { unread, err = unix.IoctlGetInt(int(fd), unix.SIOCOUTQ) }))
		fixture.Must(p.t, err)
		return unread == 0
	})
}

func borrowed(t *testing.T) (count int, size uint64) {
	for _, m := range mappings(t) {
		if strings.Contains(m.line, "memfd:"+offeredName) {
			count, size = count+1, size+m.end-m.start
		}
	}
	return count, size
}

// A process that reaches vm.max_map_count, 65,530 by default, dies at the Go runtime's next mmap.
func TestOffersCannotExhaustTheMappings(t *testing.T) {
	const limit = 4096
	t.Run("offered", func(t *testing.T) {
		node, file := fixture.Open(t, target), newFile(t, mib, unix.F_SEAL_SHRINK)
		for range limit/loansPerConnection + 2 {
			p := newLendingPeer(t, node)
			for i := range loansPerConnection + 10 { // the last ones replace the first
				p.offer(i%loansPerConnection, mib, file)
			}
			p.awaitTaken()
		}
		count, _ := borrowed(t)
		fixture.Equal(t, "the mappings", count, limit)
	})
	count, _ := borrowed(t)
	fixture.Equal(t, "the mappings that outlast their connections", count, 0)
}

func TestOffersThatCouldFaultAreIgnored(t *testing.T) {
	fixture.CheckLeaks(t)
	p, sound := newLendingPeer(t, fixture.Open(t, target)), newFile(t, mib, unix.F_SEAL_SHRINK)
	folder, err := os.Open(t.TempDir())
	fixture.Must(t, err)
	defer folder.Close()

	p.offer(0, mib, newFile(t, mib, 0))
	p.offer(1, mib, int(folder.Fd()))
	p.offer(2, mib)
	for i, size := range []uint64{0, mib + 1, 1<<32 + mib, 1 << 63, 1<<64 - 1} {
		p.offer(3+i, size, sound)
	}
	p.offer(10, 1<<50, newFile(t, 1<<50, unix.F_SEAL_SHRINK))
	for _, packet := range []string{"W", "Y", "L", "?"} {
		p.sendFiles([]byte(packet), sound, sound, sound)
	}
	p.offer(11, mib, sound, sound)
	p.awaitTaken()
	_, size := borrowed(t)
	fixture.Equal(t, "the bytes mapped", size, mib)
}

// inOwnProcess runs the test again in a process that it may change for good, and
// reports whether this is that one.
func inOwnProcess(t *testing.T) bool {
	if os.Getenv(clientVariable) != "" {
		return true
	}
	again := exec.CommandContext(fixture.Context(t), os.Args[0], "-test.v", "-test.run", "^"+t.Name()+"$")
	again.Env = append(os.Environ(), clientVariable+"=1")
	printed, err := again.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, printed)
	} else if bytes.Contains(printed, []byte("--- SKIP")) {
		t.Skipf("%s", printed)
	}
	return false
}

func TestOffersLeaveALimitedAddressSpaceToTheProgram(t *testing.T) {
	if !inOwnProcess(t) {
		return
	}
	p, inUse := newLendingPeer(t, fixture.Open(t, target)), uint64(0)
	for _, m := range mappings(t) {
		inUse += m.end - m.start
	}
	const room = 8 << 30
	fixture.Must(t, unix.Setrlimit(unix.RLIMIT_AS, &unix.Rlimit{Cur: inUse + room, Max: inUse + room}))
	file := newFile(t, room, unix.F_SEAL_SHRINK)
	for i := range loansPerConnection {
		p.offer(i, room/32+mib, file)
	}
	p.awaitTaken()
	if _, size := borrowed(t); size == 0 || size > room/2 {
		t.Fatalf("loans take %d MiB of the %d that were left", size/mib, room/mib)
	}
}

func TestAnOfferIsNeitherLockedNorDumped(t *testing.T) {
	if !inOwnProcess(t) {
		return
	}
	const size = 64 * mib
	probe, err := unix.Mmap(-1, 0, size, unix.PROT_NONE, unix.MAP_ANON|unix.MAP_PRIVATE|unix.MAP_LOCKED)
	if err != nil {
		testenv.Skip(t, "root") // or a limit on locked memory that is as good
	}
	fixture.Must(t, unix.Munmap(probe))
	p, file := newLendingPeer(t, fixture.Open(t, target)), newFile(t, size, unix.F_SEAL_SHRINK)
	fixture.Must(t, unix.Mlockall(unix.MCL_FUTURE))
	p.offer(0, size, file)
	p.awaitTaken()
	fixture.Must(t, unix.Munlockall())

	var stat unix.Stat_t
	fixture.Must(t, unix.Fstat(file, &stat))
	fixture.Equal(t, "the KiB that the offer has committed", stat.Blocks/2, 0)
	smaps, err := os.ReadFile("/proc/self/smaps")
	fixture.Must(t, err)
	_, entry, _ := strings.Cut(string(smaps), "memfd:"+offeredName)
	_, flags, _ := strings.Cut(entry, "VmFlags:")
	if flags, _, _ = strings.Cut(flags, "\n"); !strings.Contains(flags, " dd") {
		t.Errorf("the mapping's flags are %q, so a core dump would commit all of it", flags)
	}
}

func TestAPeerThatPunchesTheRingsEndsOnlyItsConnection(t *testing.T) {
	end := newEnd(t)
	p := join(t, end)
	fixture.Must(t, end.Send("out", end.Filled(1, 4*mib).All(), 0))
	if err := unix.Ftruncate(p.file, 0); err == nil {
		t.Fatal("the peer could shrink the file")
	}
	fixture.Must(t, unix.Fallocate(p.file, unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, 0, areaSize))
	p.say([]byte{'W'})
	fixture.Must(t, p.conn.Close())
	fixture.Want(t, end.AwaitEnd(), nd.ConnectionAborted)
}
