//go:build linux

package verbs

// The comment after each constant is its name in C, by which a test checks it.

// A Transport is the family of protocols that a device speaks.
type Transport int32

// The transports with reliable connections. RoCE counts as InfiniBand.
const (
	TransportIB    Transport = 0 // IBV_TRANSPORT_IB
	TransportIWARP Transport = 1 // IBV_TRANSPORT_IWARP
)

// DeviceFlags list a device's optional features.
type DeviceFlags uint32

// The features that matter here.
const (
	DeviceSRQResize    DeviceFlags = 1 << 13 // IBV_DEVICE_SRQ_RESIZE
	DeviceWindowType2A DeviceFlags = 1 << 23 // IBV_DEVICE_MEM_WINDOW_TYPE_2A
	DeviceWindowType2B DeviceFlags = 1 << 24 // IBV_DEVICE_MEM_WINDOW_TYPE_2B
)

// Atomicity says with what a device's atomics are atomic.
type Atomicity int32

// The levels at both ends of the range. Between them, it is with the device's own.
const (
	AtomicNone   Atomicity = 0 // IBV_ATOMIC_NONE
	AtomicGlobal Atomicity = 2 // IBV_ATOMIC_GLOB
)

// A PortState is the logical state of a port.
type PortState int32

// The states in which a port carries data.
const (
	PortActive      PortState = 4 // IBV_PORT_ACTIVE
	PortActiveDefer PortState = 5 // IBV_PORT_ACTIVE_DEFER
)

// PortCapabilities are InfiniBand's, but for one bit.
type PortCapabilities uint32

// The bit that libibverbs has put to another use.
const (
	PortIPBasedGIDs PortCapabilities = 1 << 26 // IBV_PORT_IP_BASED_GIDS
)

// PortFlags list what a port demands.
type PortFlags uint8

// The demands.
const (
	PortGRHRequired PortFlags = 1 << 0 // IBV_QPF_GRH_REQUIRED
)

// An MTU is InfiniBand's code for the payload of a packet.
type MTU int32

// The codes at both ends of the range.
const (
	MTU256  MTU = 1 // IBV_MTU_256
	mtu4096 MTU = 5 // IBV_MTU_4096
)

// Bytes returns 0 for an unknown code.
func (m MTU) Bytes() int {
	if m < MTU256 || m > mtu4096 {
		return 0
	}
	return 128 << m
}

// Access lists the rights of a region, window or queue pair.
type Access uint32

// The rights.
const (
	AccessLocalWrite   Access = 1 << 0 // IBV_ACCESS_LOCAL_WRITE
	AccessRemoteWrite  Access = 1 << 1 // IBV_ACCESS_REMOTE_WRITE
	AccessRemoteRead   Access = 1 << 2 // IBV_ACCESS_REMOTE_READ
	AccessRemoteAtomic Access = 1 << 3 // IBV_ACCESS_REMOTE_ATOMIC
	AccessBind         Access = 1 << 4 // IBV_ACCESS_MW_BIND

	AccessRelaxedOrdering Access = 1 << 20 // IBV_ACCESS_RELAXED_ORDERING
)

// A QPState is the state of a queue pair.
type QPState int32

// The states that a queue pair is moved to.
const (
	QPInit           QPState = 1 // IBV_QPS_INIT
	QPReadyToReceive QPState = 2 // IBV_QPS_RTR
	QPReadyToSend    QPState = 3 // IBV_QPS_RTS
	QPError          QPState = 6 // IBV_QPS_ERR
)

// A QPMask says which fields of a QPAttr count.
type QPMask int32

// The fields.
const (
	QPMaskState  QPMask = 1 << 0 // IBV_QP_STATE
	QPMaskAccess QPMask = 1 << 3 // IBV_QP_ACCESS_FLAGS
	QPMaskPKey   QPMask = 1 << 4 // IBV_QP_PKEY_INDEX
	QPMaskPort   QPMask = 1 << 5 // IBV_QP_PORT
	QPMaskRoute  QPMask = 1 << 7 // IBV_QP_AV
	QPMaskMTU    QPMask = 1 << 8 // IBV_QP_PATH_MTU

	QPMaskACKTimeout QPMask = 1 << 9  // IBV_QP_TIMEOUT
	QPMaskRetries    QPMask = 1 << 10 // IBV_QP_RETRY_CNT
	QPMaskRNRTimer   QPMask = 1 << 15 // IBV_QP_MIN_RNR_TIMER
)

// The other fields that a connection needs.
const (
	QPMaskRNRRetries    QPMask = 1 << 11 // IBV_QP_RNR_RETRY
	QPMaskReceivePSN    QPMask = 1 << 12 // IBV_QP_RQ_PSN
	QPMaskOutboundReads QPMask = 1 << 13 // IBV_QP_MAX_QP_RD_ATOMIC
	QPMaskSendPSN       QPMask = 1 << 16 // IBV_QP_SQ_PSN
	QPMaskInboundReads  QPMask = 1 << 17 // IBV_QP_MAX_DEST_RD_ATOMIC
	QPMaskPeerNumber    QPMask = 1 << 20 // IBV_QP_DEST_QPN
)

// An Opcode is the kind of a send work request.
type Opcode int32

// The opcodes.
const (
	OpWrite              Opcode = 0 // IBV_WR_RDMA_WRITE
	OpWriteWithImmediate Opcode = 1 // IBV_WR_RDMA_WRITE_WITH_IMM
	OpSend               Opcode = 2 // IBV_WR_SEND
	OpRead               Opcode = 4 // IBV_WR_RDMA_READ
	OpCompareAndSwap     Opcode = 5 // IBV_WR_ATOMIC_CMP_AND_SWP
	OpFetchAndAdd        Opcode = 6 // IBV_WR_ATOMIC_FETCH_AND_ADD
	OpInvalidate         Opcode = 7 // IBV_WR_LOCAL_INV
	OpBind               Opcode = 8 // IBV_WR_BIND_MW
)

// SendFlags modify a send work request.
type SendFlags uint32

// The flags.
const (
	SendFence     SendFlags = 1 << 0 // IBV_SEND_FENCE
	SendSignaled  SendFlags = 1 << 1 // IBV_SEND_SIGNALED
	SendSolicited SendFlags = 1 << 2 // IBV_SEND_SOLICITED
	SendInline    SendFlags = 1 << 3 // IBV_SEND_INLINE
)

// A CompletionOpcode is the kind of a successful completion.
type CompletionOpcode int32

// The kind that the request does not tell.
const (
	ReceivedWriteWithImmediate CompletionOpcode = 129 // IBV_WC_RECV_RDMA_WITH_IMM
)

// A Status is the outcome of a work request.
type Status int32

// The statuses of a reliable connection.
const (
	Success              Status = 0  // IBV_WC_SUCCESS
	LocalLengthError     Status = 1  // IBV_WC_LOC_LEN_ERR
	LocalOperationError  Status = 2  // IBV_WC_LOC_QP_OP_ERR
	LocalProtectionError Status = 4  // IBV_WC_LOC_PROT_ERR
	Flushed              Status = 5  // IBV_WC_WR_FLUSH_ERR
	BindError            Status = 6  // IBV_WC_MW_BIND_ERR
	BadResponse          Status = 7  // IBV_WC_BAD_RESP_ERR
	LocalAccessError     Status = 8  // IBV_WC_LOC_ACCESS_ERR
	RemoteInvalidRequest Status = 9  // IBV_WC_REM_INV_REQ_ERR
	RemoteAccessError    Status = 10 // IBV_WC_REM_ACCESS_ERR
	RemoteOperationError Status = 11 // IBV_WC_REM_OP_ERR
	RetriesExceeded      Status = 12 // IBV_WC_RETRY_EXC_ERR
	RNRRetriesExceeded   Status = 13 // IBV_WC_RNR_RETRY_EXC_ERR
	RemoteAborted        Status = 16 // IBV_WC_REM_ABORT_ERR
	ResponseTimeout      Status = 20 // IBV_WC_RESP_TIMEOUT_ERR
)

// An EventType is the kind of an asynchronous event.
type EventType int32

// The events that matter here.
const (
	EventCQError        EventType = 0  // IBV_EVENT_CQ_ERR
	EventQPFatal        EventType = 1  // IBV_EVENT_QP_FATAL
	EventQPRequestError EventType = 2  // IBV_EVENT_QP_REQ_ERR
	EventQPAccessError  EventType = 3  // IBV_EVENT_QP_ACCESS_ERR
	EventFirstPacket    EventType = 4  // IBV_EVENT_COMM_EST
	EventDeviceFatal    EventType = 8  // IBV_EVENT_DEVICE_FATAL
	EventSRQError       EventType = 14 // IBV_EVENT_SRQ_ERR
	EventSRQLimit       EventType = 15 // IBV_EVENT_SRQ_LIMIT_REACHED
	EventLastReceive    EventType = 16 // IBV_EVENT_QP_LAST_WQE_REACHED
)

// A PortSpace is a set of ports of the connection manager.
type PortSpace int32

// The port spaces.
const (
	PortSpaceConnected PortSpace = 0x106 // RDMA_PS_TCP
	PortSpaceDatagram  PortSpace = 0x111 // RDMA_PS_UDP
)

// A CMEventType is the kind of a connection manager's event.
type CMEventType int32

// The events that matter here.
const (
	CMAddressResolved CMEventType = 0  // RDMA_CM_EVENT_ADDR_RESOLVED
	CMAddressError    CMEventType = 1  // RDMA_CM_EVENT_ADDR_ERROR
	CMRouteResolved   CMEventType = 2  // RDMA_CM_EVENT_ROUTE_RESOLVED
	CMRouteError      CMEventType = 3  // RDMA_CM_EVENT_ROUTE_ERROR
	CMConnectRequest  CMEventType = 4  // RDMA_CM_EVENT_CONNECT_REQUEST
	CMConnectResponse CMEventType = 5  // RDMA_CM_EVENT_CONNECT_RESPONSE
	CMConnectError    CMEventType = 6  // RDMA_CM_EVENT_CONNECT_ERROR
	CMUnreachable     CMEventType = 7  // RDMA_CM_EVENT_UNREACHABLE
	CMRejected        CMEventType = 8  // RDMA_CM_EVENT_REJECTED
	CMEstablished     CMEventType = 9  // RDMA_CM_EVENT_ESTABLISHED
	CMDisconnected    CMEventType = 10 // RDMA_CM_EVENT_DISCONNECTED
	CMDeviceRemoval   CMEventType = 11 // RDMA_CM_EVENT_DEVICE_REMOVAL
)

const (
	qpReliable   = 2 // IBV_QPT_RC
	windowType2  = 2 // IBV_MW_TYPE_2
	srqMaskDepth = 1 // IBV_SRQ_MAX_WR
	srqMaskLimit = 2 // IBV_SRQ_LIMIT
)

const (
	optionLevelID      = 0 // RDMA_OPTION_ID
	optionTrafficClass = 0 // RDMA_OPTION_ID_TOS
	optionACKTimeout   = 3 // RDMA_OPTION_ID_ACK_TIMEOUT
)
