package addrspace

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
)

var page = os.Getpagesize()

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mapPages(t testing.TB, fd, pages, flags int) []byte {
	memory, err := unix.Mmap(fd, 0, pages*page, unix.PROT_READ|unix.PROT_WRITE, flags)
	must(t, err)
	t.Cleanup(func() { must(t, unix.Munmap(memory)) })
	return memory
}

type check func([]byte, Access) error

// checks returns the check of this kernel, and that of one before Linux 6.11.
func checks(t testing.TB) map[string]check {
	c := Open()
	t.Cleanup(c.Close)
	return map[string]check{"native": c.Check, "list": (&Checker{fd: -1}).Check}
}

func expect(t *testing.T, err error, phrase string) {
	t.Helper()
	if (err == nil) != (phrase == "") || err != nil && !strings.Contains(err.Error(), phrase) {
		t.Errorf("got %v, want %q", err, phrase)
	}
}

func TestEveryPageIsChecked(t *testing.T) {
	for name, check := range checks(t) {
		for _, pages := range []int{3, 100} {
			t.Run(fmt.Sprint(name, "/", pages), func(t *testing.T) {
				all := mapPages(t, -1, pages, unix.MAP_ANON|unix.MAP_PRIVATE)
				buffer, second, place := all[1:len(all)-1], all[page:2*page], fmt.Sprint("offset ", page-1)
				expect(t, check(buffer, Write), "")

				must(t, unix.Mprotect(second, unix.PROT_READ))
				expect(t, check(buffer, Read), "")
				expect(t, check(buffer, Write), place+" is mapped read-only")
				expect(t, check(all[:page], Write), "")
				expect(t, check(all[2*page:], Write), "")

				must(t, unix.Mprotect(second, unix.PROT_NONE))
				expect(t, check(buffer, Read), place+" is mapped without access")

				must(t, unix.MunmapPtr(unsafe.Pointer(&second[0]), uintptr(page)))
				expect(t, check(buffer, Read), place+" is not mapped")
				expect(t, checkWithoutProc(buffer, Read), "not mapped")
			})
		}
	}
}

func TestAWrongListRefusesOnlyBadMemory(t *testing.T) {
	memory := mapPages(t, -1, 3, unix.MAP_ANON|unix.MAP_PRIVATE)
	copy(memory, "kept")
	start := cpu.Address(memory)
	end := start + uint64(len(memory))
	wrongLists := []list{nil, {{start: start, end: end}}, {{start: start, end: end, allows: Read}}}
	for _, wrong := range wrongLists {
		expect(t, checkList(memory[1:], Write, wrong), "")
	}
	must(t, unix.Mprotect(memory[2*page:], unix.PROT_READ))
	for _, wrong := range wrongLists {
		expect(t, checkList(memory, Read, wrong), "")
		expect(t, checkList(memory, Write, wrong), "read-only")
	}
	if got := string(memory[:4]); got != "kept" {
		t.Errorf("the checks changed the memory to %q", got)
	}
}

func TestAMappingMustEndWithItsFile(t *testing.T) {
	fd, err := unix.MemfdCreate("a name with spaces", unix.MFD_CLOEXEC)
	must(t, err)
	defer unix.Close(fd)
	must(t, unix.Ftruncate(fd, int64(page+1)))
	for _, sharing := range []int{unix.MAP_SHARED, unix.MAP_PRIVATE} {
		memory := mapPages(t, fd, 100, sharing)
		for _, check := range checks(t) {
			expect(t, check(memory[:2*page], Write), "")
			expect(t, check(memory[:2*page+1], Write), "past the end of the file")
			expect(t, check(memory, Read), "past the end of the file")
		}
		expect(t, checkWithoutProc(memory[:2*page], Write), "")
		expect(t, checkWithoutProc(memory, Read), "cannot be read")
	}
}

func TestASparseBufferStaysSparse(t *testing.T) {
	const pages = 1000
	for _, sharing := range []int{unix.MAP_SHARED, unix.MAP_PRIVATE} {
		memory, resident := mapPages(t, -1, pages, unix.MAP_ANON|sharing), make([]byte, pages)
		_ = unix.Madvise(memory, unix.MADV_NOHUGEPAGE) // a kernel may have none
		for _, check := range checks(t) {
			expect(t, check(memory, Write), "")
		}
		expect(t, checkWithoutProc(memory, Write), "")
		_, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&memory[0])), uintptr(len(memory)), uintptr(unsafe.Pointer(&resident[0])))
		if used := strings.Count(string(resident), "\x01"); errno != 0 || used > 2 {
			t.Errorf("%d pages are in use (errno %d), want the first and the last at most", used, errno)
		}
	}
}

func BenchmarkCheck(b *testing.B) {
	for name, check := range checks(b) {
		mapped := mapPages(b, -1, 1024, unix.MAP_ANON|unix.MAP_PRIVATE)
		for kind, buffer := range map[string][]byte{"heap": make([]byte, len(mapped)), "mapped": mapped, "mapped page": mapped[:page]} {
			b.Run(name+"/"+kind, func(b *testing.B) {
				for b.Loop() {
					if err := check(buffer, Write); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
