package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"time"
)

var errChanged = errors.New("the file changed while it was sent; send it again once nothing writes to it")

// An input is what a sender sends. It ends with io.EOF only if that end can be trusted.
type input struct {
	file      *os.File
	info      fs.FileInfo // from the start
	interrupt context.Context

	length   uint64 // of what has been read
	checksum uint32
}

// openInput opens standard input for the path "".
func openInput(ctx context.Context, path string) (in *input, err error) {
	in = &input{file: os.Stdin, interrupt: ctx}
	if path != "" {
		if in.file, err = os.Open(path); err != nil {
			return nil, err
		}
	}
	if in.info, err = in.file.Stat(); err != nil {
		in.file.Close()
		return nil, err
	}
	return in, nil
}

// size returns 0 if it is not known.
func (in *input) size() int64 {
	if in.info.Mode().IsRegular() {
		return in.info.Size()
	}
	return 0
}

// withheld returns the permissions that a file's group and others lack.
func (in *input) withheld() fs.FileMode {
	if in.info.Mode().IsRegular() {
		return groupAndOthers &^ in.info.Mode()
	}
	return 0
}

func (in *input) Read(piece []byte) (int, error) {
	n, err := in.file.Read(piece)
	in.length, in.checksum = in.length+uint64(n), crc32.Update(in.checksum, castagnoli, piece[:n])
	switch kind := in.info.Mode().Type(); {
	case !errors.Is(err, io.EOF):
	case kind.IsRegular():
		err = cmp.Or(in.checkFile(), err)
	case kind == fs.ModeDevice: // a disk
		err = cmp.Or(in.readAgain(), err)
	default:
		err = cmp.Or(awaitInterrupt(in.interrupt), err)
	}
	return n, err
}

// checkFile fails if the file has changed in any way but by growing at its end.
func (in *input) checkFile() error {
	now, err := in.file.Stat()
	switch {
	case err != nil:
		return err
	case now.Size() < in.size():
		return fmt.Errorf("the file shrank from %d to %d bytes while it was sent", in.size(), now.Size())
	case now.Size() == in.size() && !now.ModTime().Equal(in.info.ModTime()):
		return errChanged
	case now.Size() == 0: // as in /proc, where each read may give something else
		return nil
	}
	return in.readAgain()
}

// readAgain reads the input a second time, and fails if its contents have changed. Timestamps
// cannot show that: they are coarse, programs set them back, and a write through a mapping may
// not update them.
func (in *input) readAgain() error {
	end, err := in.file.Seek(0, io.SeekCurrent) // standard input may not have begun at 0
	if err != nil {
		return err
	}
	length, hash := int64(in.length), crc32.New(castagnoli)
	n, err := io.CopyBuffer(hash, io.NewSectionReader(in.file, end-length, length), make([]byte, pieceSize))
	if err == nil && (n != length || hash.Sum32() != in.checksum) {
		return errChanged
	}
	return err
}

// awaitInterrupt waits 200 ms for a signal. Ctrl-C goes to every process of a pipeline, and
// the writer may die before the signal arrives here. Its death looks like a normal end of
// input. The wait has several steps, so that one stall of this process cannot use all of it.
func awaitInterrupt(ctx context.Context) error {
	const steps, step = 10, 20 * time.Millisecond
	for i := 0; i < steps && ctx.Err() == nil; i++ {
		time.Sleep(step)
	}
	return ctx.Err()
}
