package shm

import (
	"cmp"
	"math"
	"net"
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
)

// checkUser returns an error unless the peer runs as our user. A refusal matches os.ErrPermission.
func checkUser(conn *net.UnixConn) error {
	var verdict error
	raw, err := conn.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) { verdict = checkUserOf(int(fd)) })
	}
	if err != nil {
		return fault.System(err, "cannot tell who the peer is")
	}
	return verdict
}

func checkUserOf(socket int) error {
	peer, err := unix.GetsockoptUcred(socket, unix.SOL_SOCKET, unix.SO_PEERCRED)
	switch {
	case err != nil:
		return fault.System(err, "cannot tell who the peer is")
	case int(peer.Uid) != os.Geteuid():
		return fault.Wrap(os.ErrPermission, nd.ConnectionRefused,
			"the peer runs as user %d and this side as %d, and shm connects only the same user; use the provider iwarp", peer.Uid, os.Geteuid())
	case int(peer.Uid) != overflowUser() || namesEveryUser():
		return nil
	}
	if err := signalPeer(socket); fault.SystemStatus(err) == nd.InsufficientResources {
		return fault.System(err, "cannot tell who the peer is")
	} else if err != nil {
		return fault.Wrap(os.ErrPermission, nd.ConnectionRefused,
			"cannot tell who the peer is: this side runs as user %d, which is also how its user namespace shows every user outside, "+
				"and shm connects only the same user; run as another user, or use the provider iwarp", peer.Uid)
	}
	return nil
}

// overflowUser returns the ID that the kernel shows for a user whom our namespace does not map.
var overflowUser = sync.OnceValue(func() int {
	const usual = 65534
	text, _ := os.ReadFile("/proc/sys/kernel/overflowuid")
	id, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return cmp.Or(id, usual)
})

// namesEveryUser reports whether our user namespace maps all users, as the host's does.
func namesEveryUser() bool {
	text, _ := os.ReadFile("/proc/self/uid_map")
	var total uint64
	for line := range strings.Lines(string(text)) {
		if fields := strings.Fields(line); len(fields) == 3 {
			count, _ := strconv.ParseUint(fields[2], 10, 32)
			total += count
		}
	}
	return total == math.MaxUint32
}

// signalPeer sends the peer's process the null signal, which the kernel allows if
// the two users are the same on the host. It needs Linux 6.5: a mere process ID could
// have passed to another process by now.
func signalPeer(socket int) error {
	process, err := unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_PEERPIDFD)
	if err != nil {
		return err
	}
	defer unix.Close(process)
	return unix.PidfdSendSignal(process, 0, nil, 0)
}
