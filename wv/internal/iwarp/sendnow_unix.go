//go:build unix && (!linux || ndportable)

package iwarp

import (
	"errors"

	"golang.org/x/sys/unix"
)

// allowSendNow has nothing to do, because the sockets of package net never block here.
func allowSendNow(uintptr) error { return nil }

// sendNow writes as much as the kernel takes without waiting.
func sendNow(socket uintptr, data []byte) (int, error) {
	n, err := unix.Write(int(socket), data)
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR) {
		return 0, nil
	}
	return n, err
}
