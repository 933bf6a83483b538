package iwarp

import (
	"cmp"
	"encoding/binary"
	"net"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/fault"
	"github.com/netdirect-go/netdirect/internal/local"
	"github.com/netdirect-go/netdirect/nd"
)

func (d *device) CanCapRate() error { return nil }

// pace chooses how TCP spaces its segments. For a capped rate that costs the link
// nothing and, unlike pauses between writes, sends no bursts.
func pace(conn net.Conn, rate nd.Rate) error {
	if from, to := local.AddrPort(conn.LocalAddr()).Addr(), local.AddrPort(conn.RemoteAddr()).Addr(); to.IsLoopback() || to == from {
		// Within a host there is no congestion to control, and Reno spends least on it.
		_ = setOption(conn, unix.IPPROTO_TCP, unix.TCP_CONGESTION, []byte("reno")) // the default works too
	}
	gbps, isCapped := rate.Gbps()
	if !isCapped {
		return nil
	}
	// From 40 Gb/s on, the bytes in a second do not fit an int option.
	err := setOption(conn, unix.SOL_SOCKET, unix.SO_MAX_PACING_RATE, binary.NativeEndian.AppendUint64(nil, uint64(gbps*1e9/8)))
	if err != nil {
		return fault.Wrap(err, nd.NotSupported, "the kernel cannot pace a socket at %v; leave the rate at 0", rate)
	}
	return nil
}

func setOption(conn net.Conn, level, option int, value []byte) error {
	raw, err := conn.(syscall.Conn).SyscallConn()
	if err != nil {
		return err
	}
	var refusal error
	err = raw.Control(func(fd uintptr) { refusal = unix.SetsockoptString(int(fd), level, option, string(value)) })
	return cmp.Or(err, refusal)
}
