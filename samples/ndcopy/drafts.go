package main

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"regexp"
	"sync"
)

const draftPrefix = ".ndcopy-"

// draftName matches the names that create makes.
var draftName = regexp.MustCompile("^" + regexp.QuoteMeta(draftPrefix) + "[A-Z2-7]{26}$")

var errStopping = errors.New("the receiver is stopping")

// A draftSet knows the unfinished files, so that a signal can remove them even while the
// loop is blocked. It is safe for concurrent use.
type draftSet struct {
	mu      sync.Mutex // held while a draft is created or named
	drafts  map[*draft]struct{}
	stopped bool
}

// create gives d its file.
func (s *draftSet) create(d *draft, mode fs.FileMode) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped {
		return errStopping
	}
	d.temporary = draftPrefix + rand.Text()
	if d.file, err = d.root.OpenFile(d.temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode); err != nil {
		return err
	}
	markInUse(d.file)
	if s.drafts == nil {
		s.drafts = map[*draft]struct{}{}
	}
	s.drafts[d] = struct{}{}
	return nil
}

// name renames d's file to its final name. It fails if that name exists and must not be
// replaced.
func (s *draftSet) name(d *draft) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.stopped:
		return errStopping
	case d.overwrite:
		return d.root.Rename(d.temporary, d.name)
	}
	var err error
	// Try three ways to rename without replacing. A file system may lack the first two. The
	// third shows an empty file for a moment.
	for _, name := range []func(root *os.Root, from, to string) error{(*os.Root).Link, renameExclusive, reserveAndRename} {
		if err = name(d.root, d.temporary, d.name); err == nil || errors.Is(err, fs.ErrExist) {
			break
		}
	}
	return err
}

func reserveAndRename(root *os.Root, from, to string) error {
	reserved, err := root.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	reserved.Close()
	if err = root.Rename(from, to); err != nil {
		_ = root.Remove(to) // the failure to rename is the one to report
	}
	return err
}

func (s *draftSet) remove(d *draft) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.removeLocked(d)
}

func (s *draftSet) removeLocked(d *draft) {
	d.file.Close()
	_ = d.root.Remove(d.temporary) // a Rename has done so already
	delete(s.drafts, d)
}

// stop removes all drafts, and lets no more be made or named.
func (s *draftSet) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopped = true
	for d := range s.drafts {
		s.removeLocked(d)
	}
}

// removeAbandoned removes the drafts that killed receivers have left in a folder.
func removeAbandoned(root *os.Root) {
	entries, _ := fs.ReadDir(root.FS(), ".") // a folder that cannot be listed still takes files
	for _, entry := range entries {
		if entry.Type().IsRegular() && draftName.MatchString(entry.Name()) && isAbandoned(root, entry.Name()) {
			_ = root.Remove(entry.Name()) // it may be another user's
		}
	}
}
