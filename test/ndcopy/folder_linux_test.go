package ndcopy

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// refuseInChildren has a system call fail in the processes that t's goroutine starts, if
// any of the flags is set in its fifth argument, or always for no flags.
func refuseInChildren(t *testing.T, call, flags uint32, errno unix.Errno) {
	t.Helper()
	const load, jump, finish = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_K, unix.BPF_RET | unix.BPF_K
	const callNumber, fifthArgument = 0, 48 // offsets in seccomp_data
	hasFlags := unix.SockFilter{Code: jump | unix.BPF_JSET, K: flags}
	if flags != 0 {
		hasFlags.Jf = 1
	}
	filter := []unix.SockFilter{
		{Code: load, K: callNumber},
		{Code: jump | unix.BPF_JEQ, K: call, Jf: 3},
		{Code: load, K: fifthArgument},
		hasFlags,
		{Code: finish, K: unix.SECCOMP_RET_ERRNO | uint32(errno)},
		{Code: finish, K: unix.SECCOMP_RET_ALLOW},
	}
	runtime.LockOSThread() // for good, so that the thread and its filter end with the test
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	fixture.Must(t, unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
		t.Fatal(errno)
	}
}

// The calls fail as they do on exFAT, in the kernel and through FUSE.
func TestFolderWithoutHardLinks(t *testing.T) {
	onOne(t, func(t *testing.T, on target) {
		testenv.Binary(t, "samples/ndcopy") // built without the filter
		for name, hasExclusiveRename := range map[string]bool{"kernel": true, "FUSE": false} {
			t.Run(name, func(t *testing.T) {
				refuseInChildren(t, unix.SYS_LINKAT, 0, unix.EPERM)
				if !hasExclusiveRename {
					refuseInChildren(t, unix.SYS_RENAMEAT2, unix.RENAME_NOREPLACE, unix.EINVAL)
				}
				s := on.serve(t, "--count", "2")
				s.client("-f", newFile(t, "new", []byte("data"))).start().exits(0)

				client, input := s.begin("taken", []byte("theirs"))
				fixture.Must(t, os.WriteFile(filepath.Join(s.folder, "taken"), []byte("ours"), 0o600))
				fixture.Must(t, input.Close())
				client.exits(1, "exists")
				s.exits(1)
				s.holds(files{"new": []byte("data"), "taken": []byte("ours")})
			})
		}
	})
}

func TestAReceiverRemovesOnlyTheDraftsOfKilledOnes(t *testing.T) {
	onOne(t, func(t *testing.T, on target) {
		living := on.serve(t)
		client, input := living.begin("whole", []byte("data"))
		fixture.Must(t, os.WriteFile(filepath.Join(living.folder, ".ndcopy-notes"), []byte("mine"), 0o600))
		killed := on.serveIn(t, living.folder, nil)
		killed.begin("partial", []byte("cut off"))
		fixture.Must(t, killed.Process.Kill())
		killed.exits(-1)

		on.serveIn(t, living.folder, nil)
		fixture.Must(t, input.Close())
		client.exits(0)
		living.holds(files{"whole": []byte("data"), ".ndcopy-notes": []byte("mine")})
	})
}

func TestANewFileIsAsPrivateAsItsSource(t *testing.T) {
	onOne(t, func(t *testing.T, on target) {
		s := on.serveIn(t, t.TempDir(), []string{"sh", "-c", `umask 002 && exec "$@"`, "sh"})
		for source, stored := range map[fs.FileMode]fs.FileMode{0o400: 0o600, 0o640: 0o640, 0o777 | fs.ModeSetuid: 0o664} {
			path := newFile(t, source.String(), []byte("data"))
			fixture.Must(t, os.Chmod(path, source))
			s.client("-f", path).start().exits(0)
			fixture.Equal(t, "the mode", modeOf(t, filepath.Join(s.folder, source.String())), stored)
		}
	})
}
