//go:build windows && !386

package ndspi

import (
	"math"
	"runtime"
	"unsafe"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/ndabi"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv/internal/hardware"
)

// maxHiddenRoom bounds the entries of a completion queue that are kept for hidden results.
const maxHiddenRoom = 256

// nd2Flags are those that ND2 defines. A vendor's other bits must not pass for the SDK's own.
const nd2Flags = nd.AdapterInOrderDMA | nd.AdapterCQInterruptModeration | nd.AdapterMultiEngine |
	nd.AdapterCQResize | nd.AdapterLoopbackConnections

// queryInfo takes the vendor's limits, less what markers and hidden results need.
func (d *device) queryInfo() error {
	var pins runtime.Pinner
	defer pins.Unpin()
	v := ndabi.AdapterInfo{InfoVersion: nd.Version2}
	size := uint32(unsafe.Sizeof(v))
	if status := d.adapter.call(ndabi.AdapterQuery, pin(&pins, &v), pin(&pins, &size)); status.Failed() {
		return fault.New(status, "%s cannot query its adapter", d.name)
	}
	if min(v.MaxInitiatorQueueDepth, v.MaxCompletionQueueDepth) < 2 {
		return fault.New(nd.NotSupported, "%s offers initiator queues of depth %d and completion queues of depth %d, and both must reach 2",
			d.name, v.MaxInitiatorQueueDepth, v.MaxCompletionQueueDepth)
	}
	d.hiddenRoom = min(max(int(v.MaxCompletionQueueDepth/8), 1), maxHiddenRoom)
	registrationSize := int(min(v.MaxRegistrationSize, math.MaxInt))
	d.info = nd.AdapterInfo{
		InfoVersion: nd.Version2, VendorId: uint32(v.VendorID), DeviceId: uint32(v.DeviceID), AdapterId: v.AdapterID,

		MaxRegistrationSize: registrationSize,
		MaxWindowSize:       registrationSize, // ND2 makes no use of the vendor's figure

		MaxInitiatorSge:   int(v.MaxInitiatorSge),
		MaxReceiveSge:     int(v.MaxReceiveSge),
		MaxReadSge:        int(v.MaxReadSge),
		MaxTransferLength: int(v.MaxTransferLength),
		MaxInlineDataSize: int(v.MaxInlineDataSize),

		MaxInboundReadLimit:  int(v.MaxInboundReadLimit),
		MaxOutboundReadLimit: int(v.MaxOutboundReadLimit),

		MaxReceiveQueueDepth:       int(v.MaxReceiveQueueDepth),
		MaxInitiatorQueueDepth:     int(v.MaxInitiatorQueueDepth) - hardware.MarkerSlots,
		MaxSharedReceiveQueueDepth: int(v.MaxSharedReceiveQueueDepth),
		MaxCompletionQueueDepth:    int(v.MaxCompletionQueueDepth) - d.hiddenRoom,

		InlineRequestThreshold: int(v.InlineRequestThreshold),
		LargeRequestThreshold:  int(v.LargeRequestThreshold),
		MaxCallerData:          int(v.MaxCallerData),
		MaxCalleeData:          int(v.MaxCalleeData),
		AdapterFlags:           v.AdapterFlags & nd2Flags,
	}
	return nil
}

func (d *device) Info() nd.AdapterInfo { return d.info }

// DeviceInfo has no counts of objects, since ND2 tells none.
func (d *device) DeviceInfo() nd.DeviceInfo { return nd.DeviceInfo{Name: d.name} }

func (d *device) Port() (nd.PortInfo, error) {
	return nd.PortInfo{}, fault.New(nd.NotSupported, "ND2 tells nothing of an adapter's port; only the provider ibv does")
}

func (d *device) Counters() (nd.Counters, error) { return nd.Counters{}, nil }

func (d *device) CanCapRate() error {
	return fault.New(nd.NotSupported, "ND2 has no call for that; leave the rate at 0")
}
