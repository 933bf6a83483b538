package provider

import (
	"cmp"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/cq"
	"github.com/netdirect-go/netdirect/internal/ndabi"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/srq"
)

// minSge is the fewest SGEs that a queue takes in one request. Cards round the
// number up, and programs have come to post more than they asked for.
const minSge = 4

// adapterFlags are those that ND2 defines. The SDK has more.
const adapterFlags = nd.AdapterInOrderDMA | nd.AdapterCQInterruptModeration | nd.AdapterMultiEngine |
	nd.AdapterCQResize | nd.AdapterLoopbackConnections

// An openAdapter is IND2Adapter.
type openAdapter struct {
	unknown
	inner *adapter.Adapter
	info  nd.AdapterInfo
}

func (a *openAdapter) Close() error { return a.inner.Close() }

func (a *openAdapter) CreateOverlappedFile(handle *windows.Handle) (err error) {
	*handle = 0 // Touch the pointer first: if it is bad, no file has been created yet.
	*handle, err = newOverlappedFile()
	return err
}

func (a *openAdapter) Query(info *ndabi.AdapterInfo, size *uint32) error {
	const needed = uint32(unsafe.Sizeof(*info))
	fits := info != nil && *size >= needed
	*size = needed
	switch {
	case !fits:
		return nd.BufferOverflow
	case info.InfoVersion != nd.Version2 && info.InfoVersion != nd.Version1: // ND2's documents tell callers to pass Version1.
		return refusal(nd.NotSupported, "InfoVersion is %#x; set it to ND_VERSION_2 before Query", info.InfoVersion)
	}
	from := &a.info
	*info = ndabi.AdapterInfo{
		InfoVersion:                info.InfoVersion,
		VendorID:                   uint16(from.VendorId),
		DeviceID:                   uint16(from.DeviceId),
		AdapterID:                  from.AdapterId,
		MaxRegistrationSize:        uintptr(from.MaxRegistrationSize),
		MaxWindowSize:              uintptr(from.MaxWindowSize),
		MaxInitiatorSge:            uint32(from.MaxInitiatorSge),
		MaxReceiveSge:              uint32(from.MaxReceiveSge),
		MaxReadSge:                 uint32(from.MaxReadSge),
		MaxTransferLength:          uint32(from.MaxTransferLength),
		MaxInlineDataSize:          uint32(from.MaxInlineDataSize),
		MaxInboundReadLimit:        uint32(from.MaxInboundReadLimit),
		MaxOutboundReadLimit:       uint32(from.MaxOutboundReadLimit),
		MaxReceiveQueueDepth:       uint32(from.MaxReceiveQueueDepth),
		MaxInitiatorQueueDepth:     uint32(from.MaxInitiatorQueueDepth),
		MaxSharedReceiveQueueDepth: uint32(from.MaxSharedReceiveQueueDepth),
		MaxCompletionQueueDepth:    uint32(from.MaxCompletionQueueDepth),
		InlineRequestThreshold:     uint32(from.InlineRequestThreshold),
		LargeRequestThreshold:      uint32(from.LargeRequestThreshold),
		MaxCallerData:              uint32(from.MaxCallerData),
		MaxCalleeData:              uint32(from.MaxCalleeData),
		AdapterFlags:               from.AdapterFlags & adapterFlags,
	}
	return nil
}

func (a *openAdapter) QueryAddressList(list uintptr, size *uint32) error {
	return putAddressList(list, size, a.inner.QueryAddressList)
}

// errNoDepth refuses a depth of 0, which the SDK would take for its default.
var errNoDepth = refusal(nd.InvalidParameter3, "the queue's depth is 0, and must be at least 1")

func (a *openAdapter) CreateCompletionQueue(iid *ndabi.GUID, file windows.Handle, depth uint32, group uint16, mask uint64, out *uintptr) error {
	return create(&cqClass, iid, out, func() (object, error) {
		if depth == 0 {
			return nil, errNoDepth
		}
		c := &completionQueue{adapter: a.inner, holds: map[*queuePair]*hold{}}
		return c, c.open(file, func() (*cq.CompletionQueue, error) {
			return a.inner.CreateCompletionQueue(cq.Config{Depth: int(depth), Affinity: nd.Affinity{Group: group, Mask: mask}})
		})
	}, a)
}

func (a *openAdapter) CreateSharedReceiveQueue(iid *ndabi.GUID, file windows.Handle, depth, maxSge, threshold uint32, _ uint16, _ uint64, out *uintptr) error {
	return create(&srqClass, iid, out, func() (object, error) {
		if depth == 0 {
			return nil, errNoDepth
		}
		s := &sharedReceiveQueue{limits: &a.info}
		return s, s.open(file, func() (*srq.SharedReceiveQueue, error) {
			return a.inner.CreateSharedReceiveQueue(srq.Config{
				Depth: int(depth), MaxRequestSge: max(int(maxSge), minSge), NotifyThreshold: int(threshold),
			})
		})
	}, a)
}

func (a *openAdapter) CreateQueuePair(iid *ndabi.GUID, receiveCQ, initiatorCQ, context uintptr,
	receiveDepth, initiatorDepth, receiveSge, initiatorSge, inlineSize uint32, out *uintptr,
) error {
	config := initiatorConfig(initiatorDepth, initiatorSge, inlineSize)
	config.ReceiveQueueDepth, config.MaxReceiveRequestSge = max(int(receiveDepth), 1), max(int(receiveSge), minSge)
	return a.createPair(iid, out, receiveCQ, initiatorCQ, context, config, a.inner.CreateQueuePair)
}

func (a *openAdapter) CreateQueuePairWithSrq(iid *ndabi.GUID, receiveCQ, initiatorCQ, sharedQueue, context uintptr,
	initiatorDepth, initiatorSge, inlineSize uint32, out *uintptr,
) error {
	if err := pairClass.admit(iid, out); err != nil {
		return err
	}
	shared, err := objectAt[*sharedReceiveQueue](sharedQueue, nd.InvalidParameter4, "shared receive queue")
	if err != nil {
		return err
	}
	return a.createPair(iid, out, receiveCQ, initiatorCQ, context, initiatorConfig(initiatorDepth, initiatorSge, inlineSize),
		func(config qp.Config) (*qp.QueuePair, error) {
			return a.inner.CreateQueuePairWithSrq(shared.inner, config)
		}, shared)
}

func initiatorConfig(depth, maxSge, inlineSize uint32) qp.Config {
	return qp.Config{
		InitiatorQueueDepth:    max(int(depth), 1),
		MaxInitiatorRequestSge: max(int(maxSge), minSge),
		InlineDataSize:         int(inlineSize),
	}
}

func (a *openAdapter) createPair(iid *ndabi.GUID, out *uintptr, receiveCQ, initiatorCQ, context uintptr,
	config qp.Config, makeInner func(qp.Config) (*qp.QueuePair, error), uses ...object,
) error {
	receive, receiveErr := objectAt[*completionQueue](receiveCQ, nd.InvalidParameter2, "completion queue")
	initiator, initiatorErr := objectAt[*completionQueue](initiatorCQ, nd.InvalidParameter3, "completion queue")
	return create(&pairClass, iid, out, func() (object, error) {
		if err := cmp.Or(receiveErr, initiatorErr); err != nil {
			return nil, err
		}
		q := &queuePair{context: context, queues: [...]*completionQueue{receive, initiator}, limits: &a.info}
		config.Context, config.ReceiveCQ, config.InitiatorCQ = q, receive.inner, initiator.inner
		var err error
		q.inner, err = makeInner(config)
		return q, err
	}, append(uses, receive, initiator, a)...)
}

func (a *openAdapter) CreateMemoryRegion(iid *ndabi.GUID, file windows.Handle, out *uintptr) error {
	return create(&regionClass, iid, out, func() (object, error) {
		r := new(region)
		return r, r.open(file, a.inner.CreateMemoryRegion)
	}, a)
}

func (a *openAdapter) CreateMemoryWindow(iid *ndabi.GUID, out *uintptr) error {
	return create(&windowClass, iid, out, func() (object, error) {
		inner, err := a.inner.CreateMemoryWindow()
		return &window{inner: inner}, err
	}, a)
}

func (a *openAdapter) CreateConnector(iid *ndabi.GUID, file windows.Handle, out *uintptr) error {
	return create(&connectorClass, iid, out, func() (object, error) {
		c := &connector{limits: &a.info}
		return c, c.open(file, a.inner.CreateConnector)
	}, a)
}

func (a *openAdapter) CreateListener(iid *ndabi.GUID, file windows.Handle, out *uintptr) error {
	return create(&listenerClass, iid, out, func() (object, error) {
		l := new(listener)
		return l, l.open(file, a.inner.CreateListener)
	}, a)
}
