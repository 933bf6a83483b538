package ndcopy

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// The server's folder is a 1 MiB file system that only it sees.
func TestFullDisk(t *testing.T) {
	each(t, func(t *testing.T, on target) {
		folder, wrapper := t.TempDir(), []string{"--mount"}
		if os.Getuid() != 0 {
			wrapper = append(wrapper, "--map-root-user")
		}
		wrapper = append(wrapper, "sh", "-c", `mount -t tmpfs -o size=1m small "$0" && exec "$@"`, folder)
		if exec.Command("unshare", append(wrapper, "true")...).Run() != nil {
			testenv.Skip(t, "mount-namespace")
		}
		s := on.serveIn(t, folder, append([]string{"unshare"}, wrapper...))
		s.folder = fmt.Sprintf("/proc/%d/root%s", s.Process.Pid, folder)
		s.send("large", noise(1, 4<<20)).exits(1, "cannot write the file: no space left on device")
		s.holds(nil)
		small := noise(2, 600_000)
		s.send("small", small).exits(0)
		s.holds(files{"small": small})
	})
}

func TestProgressOnlyOnATerminal(t *testing.T) {
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		testenv.Skip(t, "terminal")
	}
	defer screen.Close()
	fixture.Must(t, unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	fixture.Must(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	fixture.Must(t, err)

	s, file := target{fixture.Targets()[0]}.serve(t, "--overwrite"), newFile(t, "file", noise(1, 4*pieceSize))
	client := s.client("-f", file)
	client.Stderr = terminal
	client.start().exits(0)
	terminal.Close()
	shown, _ := io.ReadAll(screen) // a terminal ends with an error
	if want := "256.0 KiB of 1.0 MiB (25%)"; !strings.Contains(string(shown), want) {
		t.Errorf("the terminal shows %q, want %q", shown, want)
	}

	client = s.client("-f", file).start()
	client.exits(0)
	fixture.Equal(t, "standard error", client.stderr.String(), "")
}
