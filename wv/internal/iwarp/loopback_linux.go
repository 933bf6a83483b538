package iwarp

import (
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// loopbackBuffer is a receive buffer small enough for a stream to keep it full. TCP then sends
// segments when the reader makes room, on the reader's processor. Otherwise the writer's
// processor would do all of TCP's work for both sides.
const loopbackBuffer = 384 << 10

var largestBuffer = sync.OnceValue(func() int {
	text, _ := os.ReadFile("/proc/sys/net/core/rmem_max")
	limit, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return limit
})

// tuneForLoopback must come before the socket connects or listens. It works untuned too.
func tuneForLoopback(fd uintptr) {
	// There is no congestion to control, and Reno spends least on that.
	_ = unix.SetsockoptString(int(fd), unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno")
	// The kernel would cut the size down in silence, and a smaller one is worse than its own choice.
	if largestBuffer() >= loopbackBuffer {
		_ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVBUF, loopbackBuffer)
	}
}
