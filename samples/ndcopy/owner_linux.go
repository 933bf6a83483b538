package main

import (
	"errors"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// copyOwners gives file the owner, the group and the access control list of the old file at
// path, as far as this process may. It reports whether the old file's group permissions can be
// kept without granting anybody more.
func copyOwners(file *os.File, path string, old fs.FileInfo) (sameGroup bool) {
	const attribute, unchanged = "system.posix_acl_access", -1
	stat := old.Sys().(*syscall.Stat_t)
	_ = file.Chown(int(stat.Uid), unchanged) // only root may
	if file.Chown(unchanged, int(stat.Gid)) != nil {
		return false
	}
	list := make([]byte, 64<<10)
	size, err := unix.Lgetxattr(path, attribute, list)
	if err == nil {
		return unix.Fsetxattr(int(file.Fd()), attribute, list[:size], 0) == nil
	}
	_ = unix.Fremovexattr(int(file.Fd()), attribute) // one that the folder has passed on
	return errors.Is(err, unix.ENODATA) || errors.Is(err, unix.ENOTSUP)
}
