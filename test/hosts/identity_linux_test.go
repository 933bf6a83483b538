package hosts

import (
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/testenv"
)

const nobody = 65534

func onHost(user uint32) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: user, Gid: user}}
}

// asNobody runs the host's user as nobody in a user namespace of its own.
func asNobody(user int) *syscall.SysProcAttr {
	mapping := []syscall.SysProcIDMap{{ContainerID: nobody, HostID: user, Size: 1}}
	return &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWUSER, UidMappings: mapping, GidMappings: mapping,
		Credential: &syscall.Credential{Uid: nobody, Gid: nobody, NoSetGroups: true},
	}
}

func inContainer(user int) *syscall.SysProcAttr {
	attributes := asNobody(user)
	attributes.Cloneflags |= syscall.CLONE_NEWPID
	return attributes
}

// hasPeerPIDFD reports whether the kernel can name eth0 peer's process safely.
func hasPeerPIDFD(t *testing.T) bool {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	must(t, err)
	defer unix.Close(pair[0])
	defer unix.Close(pair[1])
	process, err := unix.GetsockoptInt(pair[0], unix.SOL_SOCKET, unix.SO_PEERPIDFD)
	return err == nil && unix.Close(process) == nil
}

func TestShmConnectsNobodyOnlyToTheSameUser(t *testing.T) {
	probe := exec.Command("true")
	if probe.SysProcAttr = inContainer(1001); os.Geteuid() != 0 || probe.Run() != nil {
		testenv.Skip(t, "userns")
	}
	const connects, unknown = "permission=false <nil>", "cannot tell"
	provable := unknown
	if hasPeerPIDFD(t) {
		provable = connects
	}
	for name, c := range map[string]struct {
		server, client *syscall.SysProcAttr
		outcome        string
	}{
		"the host's nobody":                {onHost(nobody), onHost(nobody), connects},
		"one user in two namespaces":       {asNobody(1001), asNobody(1001), provable},
		"two users in their namespaces":    {asNobody(1001), asNobody(1002), unknown},
		"two users in their containers":    {inContainer(1001), inContainer(1002), unknown},
		"a server outside the namespace":   {onHost(1001), asNobody(1002), unknown},
		"a server that cannot see clients": {inContainer(1001), onHost(1001), unknown},
		"a client outside the namespace":   {asNobody(1001), onHost(1002), "user 1001"},
	} {
		t.Run(name, func(t *testing.T) {
			address := netip.MustParseAddrPort(startRole(t, c.server, role{Provider: "shm", Serve: 1}).hear())
			got := startRole(t, c.client, role{Provider: "shm", Dial: address}).hear()
			if !strings.Contains(got, c.outcome) || c.outcome != connects && !strings.HasPrefix(got, "permission=true") {
				t.Errorf("the client says %q, want %q", got, c.outcome)
			}
		})
	}
}
