package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf8"
)

// checkName returns an error unless a sender may give a file this name.
func checkName(name string) error {
	switch at := strings.IndexFunc(name, steersDisplay); {
	case len(name) > maxName:
		return fmt.Errorf("the name is longer than %d bytes", maxName)
	case !utf8.ValidString(name):
		return errors.New("the name is not UTF-8")
	case at >= 0:
		control, _ := utf8.DecodeRuneInString(name[at:])
		return fmt.Errorf("the name must be printable, and has the control character %U", control)
	case !filepath.IsLocal(name) || name == "." || strings.ContainsAny(name, `/\`):
		return errors.New("the name must be that of a file without a folder")
	case strings.HasPrefix(strings.ToLower(name), draftPrefix):
		return fmt.Errorf("names that begin with %s are kept for unfinished files", draftPrefix)
	}
	return nil
}

// steersDisplay reports whether r is a terminal control, a line break, or a character that
// reorders the text after it. Joiners and direction marks are allowed, because some scripts
// need them.
func steersDisplay(r rune) bool {
	isMark := r == '\u200e' || r == '\u200f' || r == '\u061c'
	return unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control) && !isMark
}

// printable makes a peer's text safe to print on a terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if steersDisplay(r) {
			return '?'
		}
		return r
	}, text)
}
