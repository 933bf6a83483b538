package ndabi

import "github.com/netdirect-go/netdirect/nd"

// SGE is ND2_SGE.
type SGE struct {
	Buffer            uintptr
	BufferLength      uint32
	MemoryRegionToken nd.LocalToken
}

// Result is ND2_RESULT. Its contexts are the program's, and need not be addresses.
type Result struct {
	Status           nd.Status
	BytesTransferred uint32
	QueuePairContext uintptr
	RequestContext   uintptr
	RequestType      nd.RequestType
}

// AdapterInfo is ND2_ADAPTER_INFO. The caller of Query sets InfoVersion to nd.Version2.
type AdapterInfo struct {
	InfoVersion                uint32
	VendorID                   uint16
	DeviceID                   uint16
	AdapterID                  uint64
	MaxRegistrationSize        uintptr
	MaxWindowSize              uintptr
	MaxInitiatorSge            uint32
	MaxReceiveSge              uint32
	MaxReadSge                 uint32
	MaxTransferLength          uint32
	MaxInlineDataSize          uint32
	MaxInboundReadLimit        uint32
	MaxOutboundReadLimit       uint32
	MaxReceiveQueueDepth       uint32
	MaxInitiatorQueueDepth     uint32
	MaxSharedReceiveQueueDepth uint32
	MaxCompletionQueueDepth    uint32
	InlineRequestThreshold     uint32
	LargeRequestThreshold      uint32
	MaxCallerData              uint32
	MaxCalleeData              uint32
	AdapterFlags               nd.AdapterFlags
}
