package netif

import (
	"bytes"
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// A subscription is a netlink socket that the kernel sends events to.
type subscription struct {
	*os.File
	keyword []byte // in every event that matters
	buffer  [1024]byte
}

func subscribe(subject Subject) (*subscription, error) {
	s := new(subscription)
	protocol, groups := unix.NETLINK_ROUTE, uint32(unix.RTMGRP_LINK|unix.RTMGRP_IPV4_IFADDR|unix.RTMGRP_IPV6_IFADDR)
	if subject == RDMADevices {
		const fromKernel = 1
		protocol, groups, s.keyword = unix.NETLINK_KOBJECT_UEVENT, fromKernel, []byte("infiniband")
	}
	socket, err := netlinkSocket(protocol, unix.SOCK_NONBLOCK)
	if err != nil {
		return nil, err
	}
	if err := unix.Bind(socket, &unix.SockaddrNetlink{Family: unix.AF_NETLINK, Groups: groups}); err != nil {
		_ = unix.Close(socket)
		return nil, err
	}
	s.File = os.NewFile(uintptr(socket), "netlink")
	return s, nil
}

// await waits for an event, or for word that some were lost. It fails after Close.
func (s *subscription) await() bool {
	for {
		n, err := s.Read(s.buffer[:])
		if err != nil {
			return errors.Is(err, unix.ENOBUFS)
		}
		if bytes.Contains(s.buffer[:n], s.keyword) {
			return true
		}
	}
}
