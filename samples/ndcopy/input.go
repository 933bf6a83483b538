package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"
)

// An input is what a sender sends. It ends with io.EOF only if that end can be trusted.
type input struct {
	file      *os.File
	info      fs.FileInfo // from the start
	interrupt context.Context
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

func (in *input) Read(piece []byte) (int, error) {
	n, err := in.file.Read(piece)
	switch {
	case !errors.Is(err, io.EOF):
	case in.info.Mode().IsRegular():
		if now, statErr := in.file.Stat(); statErr == nil && now.Size() < in.size() {
			err = fmt.Errorf("the file shrank from %d to %d bytes while it was sent", in.size(), now.Size())
		}
	default:
		err = cmp.Or(awaitInterrupt(in.interrupt), err)
	}
	return n, err
}

// awaitInterrupt gives a signal 200 ms to arrive. Ctrl-C goes to every process of a pipeline,
// and the writer's death, which looks like a proper end, can get here first. The wait is
// in steps, so that a stall of this process cannot use it up.
func awaitInterrupt(ctx context.Context) error {
	const steps, step = 10, 20 * time.Millisecond
	for i := 0; i < steps && ctx.Err() == nil; i++ {
		time.Sleep(step)
	}
	return ctx.Err()
}
