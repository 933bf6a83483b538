package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/samples/internal/cli"
)

const draftPrefix = ".ndcopy-"

var errExists = errors.New("the file exists; choose another --name, or start the server with --overwrite")

// A folder is where files go. Its root keeps every name and link inside it.
type folder struct {
	root      *os.Root
	overwrite bool
}

// A draft is a file that is arriving. It gets its name only once it is whole.
type draft struct {
	folder
	file            *os.File
	temporary, name string
	length          uint64
	checksum        uint32
}

func (f folder) create(name string) (*draft, error) {
	switch {
	case len(name) > maxName:
		return nil, fmt.Errorf("the name is longer than %d bytes", maxName)
	case !filepath.IsLocal(name) || name == "." || strings.ContainsAny(name, `/\`) || printable(name) != name:
		return nil, errors.New("the name must be printable, and that of a file without a folder")
	case strings.HasPrefix(strings.ToLower(name), draftPrefix):
		return nil, fmt.Errorf("names that begin with %s are kept for unfinished files", draftPrefix)
	}
	if _, err := f.root.Lstat(name); err == nil && !f.overwrite {
		return nil, errExists // spares the transfer; commit has the check that counts
	}
	temporary := draftPrefix + rand.Text()
	file, err := f.root.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, diskError("create", err)
	}
	return &draft{folder: f, file: file, temporary: temporary, name: name}, nil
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
	// Without the flush, a crash could leave the name on a file that lacks its end.
	if err := errors.Join(d.file.Sync(), d.file.Close()); err != nil {
		return diskError("write", err)
	}
	publish := d.root.Link // which, unlike Rename, refuses a name that has appeared meanwhile
	if d.overwrite {
		publish = d.root.Rename
	}
	if err := publish(d.temporary, d.name); errors.Is(err, fs.ErrExist) && !d.overwrite {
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
		d.file.Close()
		_ = d.root.Remove(d.temporary) // a Rename has done so already
	}
}

// diskError leaves out the path, which is not the sender's to know.
func diskError(verb string, err error) error {
	var path *fs.PathError
	if errors.As(err, &path) {
		err = path.Err
	}
	return fmt.Errorf("cannot %s the file: %w", verb, err)
}
