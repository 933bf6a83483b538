//go:build !linux

package main

import (
	"errors"
	"os"
)

func renameExclusive(*os.Root, string, string) error { return errors.ErrUnsupported }

func markInUse(*os.File) {}

// isAbandoned cannot tell a draft from one that another receiver is writing.
func isAbandoned(*os.Root, string) bool { return false }
