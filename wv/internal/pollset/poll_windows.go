package pollset

import (
	_ "net" // starts Winsock
	"unsafe"

	"golang.org/x/sys/windows"
)

var wsaPoll = windows.NewLazySystemDLL("ws2_32.dll").NewProc("WSAPoll")

const (
	pollRdNorm = 0x100      // POLLRDNORM
	fionbio    = 0x8004667e // FIONBIO
)

// An entry is a WSAPOLLFD.
type entry struct {
	Fd              uintptr
	Events, Revents int16
}

func readable(socket uintptr) entry { return entry{Fd: socket, Events: pollRdNorm} }

func poll(entries []entry) error {
	if n, _, err := wsaPoll.Call(uintptr(unsafe.Pointer(&entries[0])), uintptr(len(entries)), windows.INFINITE); int32(n) < 0 {
		return err
	}
	return nil
}

// A wakeup ends a poll. WSAPoll takes only sockets, so it is a datagram socket on
// loopback that is connected to itself, and does not block.
type wakeup struct{ socket windows.Handle }

func openWakeup() (w wakeup, err error) {
	const flags = windows.WSA_FLAG_OVERLAPPED | windows.WSA_FLAG_NO_HANDLE_INHERIT // or its calls would wait for each other
	if w.socket, err = windows.WSASocket(windows.AF_INET, windows.SOCK_DGRAM, windows.IPPROTO_UDP, nil, 0, flags); err != nil {
		return w, err
	}
	if err = w.connectToItself(); err != nil {
		w.close()
	}
	return w, err
}

func (w wakeup) connectToItself() error {
	if err := windows.Bind(w.socket, &windows.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}); err != nil {
		return err
	}
	self, err := windows.Getsockname(w.socket)
	if err != nil {
		return err
	}
	if err := windows.Connect(w.socket, self); err != nil {
		return err
	}
	on, returned := uint32(1), uint32(0)
	return windows.WSAIoctl(w.socket, fionbio, (*byte)(unsafe.Pointer(&on)), uint32(unsafe.Sizeof(on)), nil, 0, &returned, nil, 0)
}

func (w wakeup) entry() entry { return readable(uintptr(w.socket)) }

func (w wakeup) signal() {
	var sent uint32
	_ = windows.WSASend(w.socket, &windows.WSABuf{Len: 1, Buf: new(byte)}, 1, &sent, 0, nil, nil)
}

func (w wakeup) reset() {
	var received, flags uint32
	_ = windows.WSARecv(w.socket, &windows.WSABuf{Len: 1, Buf: new(byte)}, 1, &received, &flags, nil, nil)
}

func (w wakeup) close() { _ = windows.Closesocket(w.socket) }
