package iwarp

import (
	"cmp"
	"encoding/binary"
	"net"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
)

func (d *device) CanCapRate() error { return nil }

// pace has TCP space its segments, which costs the link nothing and, unlike
// pauses between writes, sends no bursts.
func pace(conn net.Conn, rate nd.Rate) error {
	gbps, isCapped := rate.Gbps()
	if !isCapped {
		return nil
	}
	// From 40 Gb/s on, the bytes in a second do not fit an int option.
	bytesPerSecond := binary.NativeEndian.AppendUint64(nil, uint64(gbps*1e9/8))
	raw, err := conn.(syscall.Conn).SyscallConn()
	if err == nil {
		var refusal error
		err = raw.Control(func(fd uintptr) {
			refusal = unix.SetsockoptString(int(fd), unix.SOL_SOCKET, unix.SO_MAX_PACING_RATE, string(bytesPerSecond))
		})
		err = cmp.Or(err, refusal)
	}
	if err != nil {
		return fault.Wrap(err, nd.NotSupported, "the kernel cannot pace a socket at %v; leave the rate at 0", rate)
	}
	return nil
}
