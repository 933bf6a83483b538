package nd

// The versions of the SPI. The SDK implements the second.
const (
	Version1 = 0x1
	Version2 = 0x20000
)

// AdapterInfo holds an adapter's identity and limits: the fields of
// ND2_ADAPTER_INFO, in their order and spelling.
//
//nolint:revive,staticcheck // ND2 spells it Id
type AdapterInfo struct {
	InfoVersion int    // always Version2
	VendorId    uint32 // an IEEE OUI on verbs devices; 0 on software providers
	DeviceId    uint32 // the vendor's part number
	AdapterId   uint64 // tells the adapters of one host apart

	MaxRegistrationSize int // bytes in one memory region
	MaxWindowSize       int // bytes in one memory window

	MaxInitiatorSge   int // SGEs in a Send or Write
	MaxReceiveSge     int // SGEs in a Receive
	MaxReadSge        int // SGEs in a Read
	MaxTransferLength int // bytes in one request
	MaxInlineDataSize int // bytes in one inline request

	MaxInboundReadLimit  int // Reads that one queue pair can serve at once
	MaxOutboundReadLimit int // Reads that one queue pair can have under way

	MaxReceiveQueueDepth       int
	MaxInitiatorQueueDepth     int
	MaxSharedReceiveQueueDepth int // 0 if the adapter has no shared receive queues
	MaxCompletionQueueDepth    int

	InlineRequestThreshold int // a hint: below this many bytes, inline is faster
	LargeRequestThreshold  int // a hint: above this many bytes, Read and Write beat Send

	MaxCallerData int // bytes of private data in Connect
	MaxCalleeData int // bytes of private data in Accept and Reject

	AdapterFlags AdapterFlags
}

// An Affinity names processors as Windows does: processor 64×Group+n is
// included if bit n of Mask is set. The zero value means no preference.
type Affinity struct {
	Group uint16
	Mask  uint64
}
