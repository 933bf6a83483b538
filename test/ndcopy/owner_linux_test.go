package ndcopy

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

const otherID = 4321

// replaceForeignFile overwrites a file of another user and group, and returns what is there then.
func replaceForeignFile(t *testing.T, on target, wrapper []string) (stat unix.Stat_t) {
	if os.Geteuid() != 0 {
		testenv.Skip(t, "root")
	}
	s := on.serveIn(t, t.TempDir(), wrapper, "--overwrite")
	path := filepath.Join(s.folder, "file")
	fixture.Must(t, os.WriteFile(path, nil, 0o600))
	fixture.Must(t, os.Chown(path, otherID, otherID))
	fixture.Must(t, os.Chmod(path, 0o660))
	s.client("-f", newFile(t, "file", nil)).start().exits(0)
	fixture.Must(t, unix.Stat(path, &stat))
	return stat
}

func TestOverwriteKeepsTheOwner(t *testing.T) {
	onOne(t, func(t *testing.T, on target) {
		stat := replaceForeignFile(t, on, nil)
		fixture.Equal(t, "the owner, group and mode", []uint32{stat.Uid, stat.Gid, stat.Mode & 0o777}, []uint32{otherID, otherID, 0o660})
	})
}

func TestAnotherGroupDoesNotInheritTheOldOnesRights(t *testing.T) {
	onOne(t, func(t *testing.T, on target) {
		stat := replaceForeignFile(t, on, []string{testenv.NeedProgram(t, "setpriv"), "--bounding-set=-chown", "--inh-caps=-chown"})
		fixture.Equal(t, "the owner and mode", []uint32{stat.Uid, stat.Mode & 0o777}, []uint32{0, 0o600})
	})
}

// With such a list the mode shows rights for the group that only one other user has.
func TestOverwriteKeepsTheAccessControlList(t *testing.T) {
	onOne(t, func(t *testing.T, on target) {
		const attribute, nobody = "system.posix_acl_access", 1<<32 - 1
		list := binary.LittleEndian.AppendUint32(nil, 2)
		for _, e := range [][3]uint64{{1, 6, nobody}, {2, 6, otherID}, {4, 0, nobody}, {0x10, 6, nobody}, {0x20, 0, nobody}} { // tag, rights, ID
			list = binary.LittleEndian.AppendUint64(list, e[0]|e[1]<<16|e[2]<<32)
		}
		s := on.serve(t, "--overwrite")
		path := filepath.Join(s.folder, "file")
		fixture.Must(t, os.WriteFile(path, nil, 0o600))
		if unix.Setxattr(path, attribute, list, 0) != nil {
			testenv.Skip(t, "acl")
		}
		s.client("-f", newFile(t, "file", nil)).start().exits(0)
		got := make([]byte, len(list))
		_, err := unix.Getxattr(path, attribute, got)
		fixture.Must(t, err)
		fixture.SameBytes(t, "the list", got, list)
	})
}
