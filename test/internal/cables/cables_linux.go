package cables

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
)

const isolatedVariable = "CABLES_ISOLATED"

// Isolate has a command start in a network namespace of its own, and end with this process.
func Isolate(command *exec.Cmd) *exec.Cmd {
	command.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	if os.Geteuid() != 0 {
		command.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		command.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
	}
	command.Env = append(command.Environ(), isolatedVariable+"=1")
	return command
}

// IsIsolated reports whether this process was started by way of [Isolate].
func IsIsolated() bool { return os.Getenv(isolatedVariable) != "" }

// A Cable leads from this process to another. Its ends are the interfaces "nearN" and "farN".
type Cable struct {
	Near, Far netip.Addr
	number    string
	farPID    int
}

// Lay makes the cable with a number from 0 to 255. Both processes must be isolated.
func Lay(number byte, farPID int) (*Cable, error) {
	if !IsIsolated() {
		return nil, errors.New("this process has no network namespace of its own")
	}
	c := &Cable{netip.AddrFrom4([4]byte{10, 77, number, 1}), netip.AddrFrom4([4]byte{10, 77, number, 2}), strconv.Itoa(int(number)), farPID}
	return c, errors.Join(
		c.Run(false, fmt.Sprintf("ip link add DEV type veth peer name far%d netns %d", number, farPID)),
		c.Run(false, "ip address add "+c.Near.String()+"/24 dev DEV"),
		c.Run(true, "ip address add "+c.Far.String()+"/24 dev DEV"),
		c.atBothEnds("ip link set lo up"), c.Plug())
}

// Run runs a command at one end, with that end's interface in place of DEV.
func (c *Cable) Run(isFar bool, command string) error {
	device := "near" + c.number
	if isFar {
		device, command = "far"+c.number, fmt.Sprintf("nsenter --target %d --net %s", c.farPID, command)
	}
	words := strings.Fields(strings.ReplaceAll(command, "DEV", device))
	if output, err := exec.Command(words[0], words[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", words, err, output)
	}
	return nil
}

func (c *Cable) atBothEnds(command string) error {
	return errors.Join(c.Run(false, command), c.Run(true, command))
}

// Shape limits each direction to a rate, and ends a silence.
func (c *Cable) Shape(megabits int) error {
	return c.atBothEnds(fmt.Sprintf("tc qdisc replace dev DEV root tbf rate %dmbit burst 128kb limit 4mb", megabits))
}

// Silence drops every packet, while the interfaces stay up.
func (c *Cable) Silence() error { return c.atBothEnds("tc qdisc replace dev DEV root pfifo limit 0") }

// Restore ends a silence or a limit.
func (c *Cable) Restore() error { return c.atBothEnds("tc qdisc delete dev DEV root") }

// Pull takes both interfaces down.
func (c *Cable) Pull() error { return c.atBothEnds("ip link set DEV down") }

// Plug undoes Pull.
func (c *Cable) Plug() error { return c.atBothEnds("ip link set DEV up") }
