package provider

import (
	"golang.org/x/sys/windows"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/nd"
)

// A listener is IND2Listener.
type listener struct{ overlapped[*cm.Listener] }

func (l *listener) Bind(sockaddr uintptr, length uint32) error {
	local, err := sockaddrAt(sockaddr, length)
	if err != nil {
		return err
	}
	return l.inner.Bind(local)
}

func (l *listener) Listen(backlog uint32) error { return l.inner.Listen(int(backlog)) }

func (l *listener) GetLocalAddress(sockaddr uintptr, size *uint32) error {
	return putSockaddr(sockaddr, size, l.inner.GetLocalAddress)
}

func (l *listener) GetConnectionRequest(target uintptr, ov *windows.Overlapped) error {
	c, err := objectAt[*connector](target, nd.InvalidParameter1, "connector")
	if err != nil {
		return err
	}
	return l.start(ov, func(inner *nd.Overlapped) error { return l.inner.GetConnectionRequestAsync(c.inner, inner) })
}
