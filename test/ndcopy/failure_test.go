//go:build unix

package ndcopy

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestHostileNames(t *testing.T) {
	on, outside := target{fixture.Targets()[0]}, t.TempDir()
	folder, secret := filepath.Join(outside, "inside"), filepath.Join(outside, "secret")
	fixture.Must(t, os.Mkdir(folder, 0o700))
	fixture.Must(t, os.WriteFile(secret, []byte("safe"), 0o600))
	fixture.Must(t, os.Symlink(secret, filepath.Join(folder, "link")))
	fixture.Must(t, os.Symlink(outside, filepath.Join(folder, "up")))

	s := on.serveIn(t, folder, nil, "--overwrite")
	for _, name := range []string{
		"../secret", secret, "up/secret", `..\secret`, "..", ".", "two\nlines", "\x1b[2J",
		".ndcopy-draft", strings.Repeat("x", 256), strings.Repeat("x", 9000),
	} {
		s.send(name, []byte("evil")).exits(1, "the receiver says", "name")
	}
	for _, link := range []string{"link", "up"} { // the link is replaced, not followed
		s.send(link, []byte("new")).exits(0)
	}
	s.holds(files{"link": []byte("new"), "up": []byte("new")})
	fixture.Must(t, os.RemoveAll(folder))
	s.folder = outside
	s.holds(files{"secret": []byte("safe")})
}

func TestKilledSender(t *testing.T) {
	each(t, func(t *testing.T, on target) {
		s := on.serve(t, "--count", "2")
		client, _ := s.begin("partial", noise(1, 1<<20))
		if _, err := os.Lstat(filepath.Join(s.folder, "partial")); err == nil {
			t.Fatal("the partial file has its final name")
		}
		fixture.Must(t, client.Process.Kill())
		s.send("whole", []byte("data")).exits(0)
		s.exits(1, `"partial"`, "sender went away before the end", "1 of 2 transfers failed")
		s.holds(files{"whole": []byte("data")})
	})
}

func TestReceiverEnds(t *testing.T) {
	each(t, func(t *testing.T, on target) {
		s := on.serve(t)
		client, _ := s.begin("partial", noise(1, 100_000))
		fixture.Must(t, s.Process.Signal(os.Interrupt))
		s.exits(1, "interrupted")
		client.exits(1, "receiver went away")
		s.holds(nil)
		s.send("late", nil).exits(1, "ND_CONNECTION_REFUSED")
	})
}

func TestUnreadableInput(t *testing.T) {
	s := target{fixture.Targets()[0]}.serve(t, "--count", "1")
	s.client("-f", filepath.Join(s.folder, "missing")).start().exits(1, "no such file")
	s.client("-f", t.TempDir()).start().exits(1, "is a directory")
	s.exits(1, "transfers failed")
	s.holds(nil)
}
