// Ndprovider is a NetworkDirect provider for Windows that needs no RDMA card. It
// offers every ND2 interface over the iwarp provider, so that an unmodified C++
// program can talk to a Go one. Build it as a DLL, with a C compiler for Windows:
//
//	CGO_ENABLED=1 GOOS=windows CC=x86_64-w64-mingw32-gcc go build -buildmode=c-shared -o ndprovider.dll ./cmd/ndprovider
//
// As an administrator, "regsvr32 ndprovider.dll" enters it in Winsock's catalogue,
// and "regsvr32 /u ndprovider.dll" takes it out. See docs/windows.md.
package main

import (
	"fmt"
	"os"
)

// main does not run in a DLL.
func main() {
	fmt.Fprintln(os.Stderr, "ndprovider is a DLL for Windows: build it with CGO_ENABLED=1 and -buildmode=c-shared")
	os.Exit(2)
}
