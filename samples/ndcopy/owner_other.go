//go:build !linux

package main

import (
	"io/fs"
	"os"
)

// copyOwners leaves a file the owners that it gets from its folder and its creator.
func copyOwners(*os.File, string, fs.FileInfo) (sameGroup bool) { return true }
