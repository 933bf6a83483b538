package main

import (
	"os"

	"golang.org/x/sys/unix"
)

// renameExclusive is a Rename that refuses a name which exists.
func renameExclusive(root *os.Root, from, to string) error {
	self, err := root.Open(".")
	if err != nil {
		return err
	}
	defer self.Close()
	return unix.Renameat2(int(self.Fd()), from, int(self.Fd()), to, unix.RENAME_NOREPLACE)
}

// markInUse locks a draft until it is closed, or this process ends.
func markInUse(file *os.File) {
	_ = unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) // without locks, isAbandoned is never true
}

func isAbandoned(root *os.Root, name string) bool {
	file, err := root.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	return unix.Flock(int(file.Fd()), unix.LOCK_SH|unix.LOCK_NB) == nil
}
