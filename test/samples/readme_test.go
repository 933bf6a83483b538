//go:build unix

package samples

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/netdirect-go/netdirect/internal/testenv"
)

// The README's first command has no arguments, and needs no privilege.
func TestDefaultSweepAsOrdinaryUser(t *testing.T) {
	program := publicCopy(t, testenv.Binary(t, "samples/ndpingpong"))
	p := startProgram(t, program, nil, func(command *exec.Cmd) {
		command.Dir, command.Env = filepath.Dir(program), []string{}
		if os.Getuid() == 0 {
			const nobody = 65534
			command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		}
	})
	wantSizes(t, parseTable(t, p.succeeds()), defaultSizes()...)
}

// publicCopy returns a copy of a program that any user can run.
func publicCopy(t *testing.T, program string) string {
	t.Helper()
	code, err := os.ReadFile(program)
	if err != nil {
		t.Fatal(err)
	}
	folder := t.TempDir()
	copied := filepath.Join(folder, filepath.Base(program))
	if err := os.WriteFile(copied, code, 0o700); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{copied, folder, filepath.Dir(folder)} {
		if err := os.Chmod(path, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	return copied
}
