package main

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestInputEndsWellOnlyIfWhatWasReadIsUnchanged(t *testing.T) {
	const size, skipped = 3000, 10
	past := time.Now().Add(-time.Hour).Truncate(time.Minute)
	for name, c := range map[string]struct {
		at, length  int // of the write that comes halfway
		keepsTime   bool
		wantChanged bool
	}{
		"untouched":                         {0, 0, true, false},
		"appended to":                       {size, 100, false, false},
		"rewritten":                         {0, size, false, true},
		"rewritten ahead of the reader":     {size - 1, 1, false, true},
		"rewritten, with its time set back": {0, size, true, true},
		"rewritten and longer":              {0, size + 1, false, true},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "file")
			must(t, os.WriteFile(path, bytes.Repeat([]byte("old"), size/3), 0o600))
			must(t, os.Chtimes(path, past, past))
			in, err := openInput(t.Context(), path)
			must(t, err)
			defer in.file.Close()
			_, err = in.file.Seek(skipped, io.SeekStart) // as standard input may be
			must(t, err)
			_, err = io.CopyN(io.Discard, in, size/2)
			must(t, err)

			writer, err := os.OpenFile(path, os.O_WRONLY, 0)
			must(t, err)
			_, err = writer.WriteAt(make([]byte, c.length), int64(c.at))
			must(t, errors.Join(err, writer.Close()))
			if c.keepsTime {
				must(t, os.Chtimes(path, past, past))
			}
			if _, err = io.Copy(io.Discard, in); errors.Is(err, errChanged) != c.wantChanged || !c.wantChanged && err != nil {
				t.Fatalf("the input ended with %v", err)
			}
		})
	}
}
