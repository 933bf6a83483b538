package iwarp

import (
	"errors"

	"golang.org/x/sys/windows"
)

// allowSendNow makes the socket non-blocking, which leaves package net's overlapped calls as they are.
func allowSendNow(socket uintptr) error {
	const fionbio = 0x8004667e
	on, returned := [4]byte{1}, uint32(0)
	return windows.WSAIoctl(windows.Handle(socket), fionbio, &on[0], uint32(len(on)), nil, 0, &returned, nil, 0)
}

// sendNow writes as much as the kernel takes without waiting.
func sendNow(socket uintptr, data []byte) (int, error) {
	buffer, sent := windows.WSABuf{Len: uint32(len(data)), Buf: &data[0]}, uint32(0)
	err := windows.WSASend(windows.Handle(socket), &buffer, 1, &sent, 0, nil, nil)
	if errors.Is(err, windows.WSAEWOULDBLOCK) {
		return 0, nil
	}
	return int(sent), err
}
