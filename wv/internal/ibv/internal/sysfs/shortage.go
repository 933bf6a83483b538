package sysfs

import (
	"errors"
	"io/fs"
	"syscall"
)

// Survey runs look on the tree, and returns an error if a file could not be
// opened for want of descriptors or memory. To look, such a file seems absent.
func (t Tree) Survey(look func(Tree)) error {
	watched := &shortageWatch{FS: t.FS}
	look(Tree{watched})
	return watched.shortage
}

type shortageWatch struct {
	fs.FS
	shortage error
}

func (w *shortageWatch) Open(name string) (fs.File, error) {
	file, err := w.FS.Open(name)
	if errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || errors.Is(err, syscall.ENOMEM) {
		w.shortage = err
	}
	return file, err
}
