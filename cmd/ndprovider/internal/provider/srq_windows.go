package provider

import (
	"golang.org/x/sys/windows"

	"github.com/netdirect-go/netdirect/internal/ndabi"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/srq"
)

// A sharedReceiveQueue is IND2SharedReceiveQueue.
type sharedReceiveQueue struct {
	overlapped[*srq.SharedReceiveQueue]
	limits *nd.AdapterInfo
}

func (s *sharedReceiveQueue) GetNotifyAffinity(group *uint16, mask *uint64) error {
	return putAffinity(group, mask, s.inner.GetNotifyAffinity)
}

func (s *sharedReceiveQueue) Modify(depth, threshold uint32) error {
	return s.inner.Modify(int(depth), int(threshold))
}

func (s *sharedReceiveQueue) Notify(ov *windows.Overlapped) error {
	return s.start(ov, s.inner.NotifyAsync)
}

func (s *sharedReceiveQueue) Receive(context uintptr, sges *ndabi.SGE, count uint32) error {
	return request{context, sges, count, 0}.post(s.limits, s.inner.Receive)
}
