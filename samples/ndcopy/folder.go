package main

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/samples/internal/cli"
)

var errExists = errors.New("the file exists; choose another --name, or start the server with --overwrite")

// A folder is where files go. Its root keeps every name and link inside it.
type folder struct {
	root      *os.Root
	overwrite bool
	drafts    *draftSet
}

// A draft is a file that is arriving. It gets its name only once it is whole.
type draft struct {
	folder
	file            *os.File
	temporary, name string
	old             fs.FileInfo // the file that had the name at the start, or nil
	length          uint64
	checksum        uint32
}

// create begins a file that lacks the withheld permissions, unless it replaces another.
func (f folder) create(name string, withheld fs.FileMode) (*draft, error) {
	if err := checkName(name); err != nil {
		return nil, fmt.Errorf("%w; choose another --name", err)
	}
	old, err := f.toReplace(name) // fails before the transfer; commit checks again
	if err != nil {
		return nil, err
	}
	mode := 0o666 &^ (withheld & groupAndOthers)
	if old != nil {
		mode = 0o600 // others must not open the draft and then read what arrives
	}
	d := &draft{folder: f, name: name, old: old}
	if err := f.drafts.create(d, mode); err != nil {
		return nil, diskError("create", err)
	}
	return d, nil
}

// toReplace returns the regular file that has the name, or nil if there is none. It returns an
// error if the name may not be used.
func (f folder) toReplace(name string) (fs.FileInfo, error) {
	switch old, _ := f.root.Lstat(name); { // other errors show when the draft is created or renamed
	case old == nil:
		return nil, nil
	case !f.overwrite:
		return nil, errExists
	case old.Mode().IsRegular():
		return old, nil
	case old.Mode().Type() == fs.ModeSymlink:
		return nil, nil
	}
	return nil, errors.New("what has that name is not a regular file; choose another --name")
}

// inherit gives the draft the permissions of the file that it replaces. It drops set-user-ID
// and similar bits, which must not apply to a sender's data.
func (d *draft) inherit() error {
	old, err := d.toReplace(d.name)
	if old = cmp.Or(old, d.old); old == nil || err != nil {
		return err
	}
	mode := old.Mode().Perm()
	if !copyOwners(d.file, filepath.Join(d.root.Name(), d.name), old) {
		mode &= 0o707 | mode<<3 // the group gets no more than everybody
	}
	_ = d.file.Chmod(mode) // not every file system has modes, and the draft's own is the safest
	return nil
}

func (d *draft) write(piece []byte) error {
	if _, err := d.file.Write(piece); err != nil {
		return diskError("write", err)
	}
	d.length, d.checksum = d.length+uint64(len(piece)), crc32.Update(d.checksum, castagnoli, piece)
	return nil
}

// commit gives the file its name, if it is what the sender says. It ends the draft.
func (d *draft) commit(length uint64, checksum uint32) error {
	defer d.discard()
	if d.length != length || d.checksum != checksum {
		return cli.Errorf(nd.DataError, "%d bytes with CRC32C %08x were sent, and %d with %08x arrived", length, checksum, d.length, d.checksum)
	}
	if err := d.inherit(); err != nil {
		return err
	}
	// Without the flush, a crash could leave the name on a file that lacks its end.
	if err := errors.Join(d.file.Sync(), d.file.Close()); err != nil {
		return diskError("write", err)
	}
	if err := d.drafts.name(d); errors.Is(err, fs.ErrExist) && !d.overwrite {
		return errExists
	} else if err != nil {
		return diskError("name", err)
	}
	if self, err := d.root.Open("."); err == nil {
		_ = self.Sync() // not every system can flush a folder
		self.Close()
	}
	return nil
}

// discard removes a draft, which may be nil.
func (d *draft) discard() {
	if d != nil {
		d.drafts.remove(d)
	}
}

// diskError removes the path from an error, so that the sender does not learn it.
func diskError(verb string, err error) error {
	var path *fs.PathError
	if errors.As(err, &path) {
		err = path.Err
	}
	return fmt.Errorf("cannot %s the file: %w", verb, err)
}
