//go:build linux

package verbs

import "structs"

// A field's tag is its name in C, by which a test checks its offset and size.
// The tag of the first field names the struct, and how the two may differ:
//
//	prefix  C's goes on, and only a library makes one
//	suffix  C's has more fields in front, and only a library makes one
//	sized   C's may have grown, but the library writes no more than ours
//	padded  ours is longer

// Device is struct ibv_device.
type Device struct {
	_         structs.HostLayout `c:"ibv_device,prefix"`
	_         [20]byte
	Transport Transport `c:"transport_type"`
	name      [64]byte  `c:"name"`
}

// Context is struct ibv_context: an open device.
type Context struct {
	_           structs.HostLayout `c:"ibv_context,prefix"`
	Device      *Device            `c:"device"`
	_           [7]function
	allocMW     function `c:"ops.alloc_mw"`
	_           function
	deallocMW   function `c:"ops.dealloc_mw"`
	_           function
	pollCQ      function `c:"ops.poll_cq"`
	notifyCQ    function `c:"ops.req_notify_cq"`
	_           [7]function
	postSRQ     function `c:"ops.post_srq_recv"`
	_           [4]function
	postSend    function `c:"ops.post_send"`
	postReceive function `c:"ops.post_recv"`
	_           [5]function
	commandFD   int32 `c:"cmd_fd"`
	EventFD     int32 `c:"async_fd"`
	Vectors     int32 `c:"num_comp_vectors"`
}

// extendedContext lies around every Context, and grows towards lower addresses.
type extendedContext struct {
	_           structs.HostLayout `c:"verbs_context,suffix"`
	queryDevice function           `c:"query_device_ex"`
	_           [11]function
	size        uintptr `c:"sz"`
	context     Context `c:"context"`
}

// DeviceAttr is struct ibv_device_attr_ex.
type DeviceAttr struct {
	_                  structs.HostLayout `c:"ibv_device_attr_ex,sized"`
	FirmwareVersion    [64]byte           `c:"orig_attr.fw_ver"`
	NodeGUID           [8]byte            `c:"orig_attr.node_guid"`
	_                  uint64
	MaxRegionSize      uint64 `c:"orig_attr.max_mr_size"`
	_                  uint64
	VendorID           uint32      `c:"orig_attr.vendor_id"`
	PartID             uint32      `c:"orig_attr.vendor_part_id"`
	HardwareVersion    uint32      `c:"orig_attr.hw_ver"`
	MaxQueuePairs      int32       `c:"orig_attr.max_qp"`
	MaxQPDepth         int32       `c:"orig_attr.max_qp_wr"`
	Flags              DeviceFlags `c:"orig_attr.device_cap_flags"`
	MaxSGE             int32       `c:"orig_attr.max_sge"`
	MaxReadSGE         int32       `c:"orig_attr.max_sge_rd"`
	MaxCQs             int32       `c:"orig_attr.max_cq"`
	MaxCQDepth         int32       `c:"orig_attr.max_cqe"`
	MaxRegions         int32       `c:"orig_attr.max_mr"`
	_                  int32
	MaxInboundReads    int32 `c:"orig_attr.max_qp_rd_atom"`
	_                  int32
	InboundReadPool    int32 `c:"orig_attr.max_res_rd_atom"`
	MaxOutboundReads   int32 `c:"orig_attr.max_qp_init_rd_atom"`
	_                  int32
	Atomicity          Atomicity `c:"orig_attr.atomic_cap"`
	_                  [2]int32
	MaxWindows         int32 `c:"orig_attr.max_mw"`
	_                  [8]int32
	MaxSRQs            int32 `c:"orig_attr.max_srq"`
	MaxSRQDepth        int32 `c:"orig_attr.max_srq_wr"`
	MaxSRQSGE          int32 `c:"orig_attr.max_srq_sge"`
	_                  [144]byte
	MaxModerationCount uint16 `c:"cq_mod_caps.max_cq_count"`
	_                  [30]byte
}

// PortAttr is struct ibv_port_attr, as far as the exported ibv_query_port fills it.
type PortAttr struct {
	_            structs.HostLayout `c:"ibv_port_attr,sized"`
	State        PortState          `c:"state"`
	MaxMTU       MTU                `c:"max_mtu"`
	MTU          MTU                `c:"active_mtu"`
	_            int32
	Capabilities PortCapabilities `c:"port_cap_flags"`
	MaxMessage   uint32           `c:"max_msg_sz"`
	_            [10]byte
	LID          uint16 `c:"lid"`
	_            [10]byte
	LinkLayer    uint8     `c:"link_layer"`
	Flags        PortFlags `c:"flags"`
	_            [4]byte
}

type gidEntry struct {
	_    structs.HostLayout `c:"ibv_gid_entry"`
	gid  [16]byte           `c:"gid"`
	_    uint32
	port uint32 `c:"port_num"`
	_    [8]byte
}

// PD is struct ibv_pd: a protection domain.
type PD struct {
	_       structs.HostLayout `c:"ibv_pd,prefix"`
	context *Context           `c:"context"`
}

// MR is struct ibv_mr: a memory region.
type MR struct {
	_         structs.HostLayout `c:"ibv_mr,prefix"`
	_         [36]byte
	LocalKey  uint32 `c:"lkey"`
	RemoteKey uint32 `c:"rkey"`
}

// MW is struct ibv_mw: a memory window.
type MW struct {
	_       structs.HostLayout `c:"ibv_mw,prefix"`
	context *Context           `c:"context"`
	_       uintptr
	// Key is the caller's to keep current: a Bind finds the window by it.
	Key uint32 `c:"rkey"`
}

// CompletionChannel is struct ibv_comp_channel.
type CompletionChannel struct {
	_  structs.HostLayout `c:"ibv_comp_channel,prefix"`
	_  uintptr
	FD int32 `c:"fd"`
}

// CQ is struct ibv_cq.
type CQ struct {
	_        structs.HostLayout `c:"ibv_cq,prefix"`
	context  *Context           `c:"context"`
	channel  *CompletionChannel `c:"channel"`
	_        [12]byte
	Capacity int32 `c:"cqe"`
}

// Completion is struct ibv_wc. Length counts only for a successful Receive.
type Completion struct {
	_          structs.HostLayout `c:"ibv_wc"`
	ID         uint64             `c:"wr_id"`
	Status     Status             `c:"status"`
	Opcode     CompletionOpcode   `c:"opcode"`
	VendorCode uint32             `c:"vendor_err"`
	Length     uint32             `c:"byte_len"`
	Immediate  [4]byte            `c:"imm_data"` // in network order
	QPNumber   uint32             `c:"qp_num"`
	_          [16]byte
}

// SRQ is struct ibv_srq.
type SRQ struct {
	_       structs.HostLayout `c:"ibv_srq,prefix"`
	context *Context           `c:"context"`
}

type srqAttr struct {
	_      structs.HostLayout `c:"ibv_srq_attr"`
	depth  uint32             `c:"max_wr"`
	maxSGE uint32             `c:"max_sge"`
	limit  uint32             `c:"srq_limit"`
}

type srqInitAttr struct {
	_    structs.HostLayout `c:"ibv_srq_init_attr"`
	_    uintptr
	attr srqAttr `c:"attr"`
}

// QP is struct ibv_qp.
type QP struct {
	_       structs.HostLayout `c:"ibv_qp,prefix"`
	context *Context           `c:"context"`
	_       [44]byte
	Number  uint32 `c:"qp_num"`
}

// QPSize is struct ibv_qp_cap.
type QPSize struct {
	_            structs.HostLayout `c:"ibv_qp_cap"`
	SendDepth    uint32             `c:"max_send_wr"`
	ReceiveDepth uint32             `c:"max_recv_wr"`
	SendSGE      uint32             `c:"max_send_sge"`
	ReceiveSGE   uint32             `c:"max_recv_sge"`
	Inline       uint32             `c:"max_inline_data"`
}

type qpInitAttr struct {
	_         structs.HostLayout `c:"ibv_qp_init_attr"`
	_         uintptr
	sendCQ    *CQ    `c:"send_cq"`
	receiveCQ *CQ    `c:"recv_cq"`
	srq       *SRQ   `c:"srq"`
	size      QPSize `c:"cap"`
	kind      int32  `c:"qp_type"`
	_         int32
}

// AddressVector is struct ibv_ah_attr: the route to a peer.
type AddressVector struct {
	_            structs.HostLayout `c:"ibv_ah_attr"`
	_            [0]uint64
	PeerGID      [16]byte `c:"grh.dgid"`
	_            uint32
	GIDIndex     uint8 `c:"grh.sgid_index"`
	HopLimit     uint8 `c:"grh.hop_limit"`
	TrafficClass uint8 `c:"grh.traffic_class"`
	_            uint8
	PeerLID      uint16 `c:"dlid"`
	ServiceLevel uint8  `c:"sl"`
	_            uint8
	Rate         uint8 `c:"static_rate"`
	Global       bool  `c:"is_global"`
	Port         uint8 `c:"port_num"`
}

// QPAttr is struct ibv_qp_attr.
type QPAttr struct {
	_             structs.HostLayout `c:"ibv_qp_attr"`
	_             [0]uint64
	State         QPState `c:"qp_state"`
	_             uint32
	MTU           MTU `c:"path_mtu"`
	_             [4]uint32
	PeerNumber    uint32 `c:"dest_qp_num"`
	Access        Access `c:"qp_access_flags"`
	_             [20]byte
	Route         AddressVector `c:"ah_attr"`
	_             [32]byte
	PKeyIndex     uint16 `c:"pkey_index"`
	_             [4]byte
	OutboundReads uint8 `c:"max_rd_atomic"`
	InboundReads  uint8 `c:"max_dest_rd_atomic"`
	RNRTimer      uint8 `c:"min_rnr_timer"`
	Port          uint8 `c:"port_num"`
	ACKTimeout    uint8 `c:"timeout"`
	Retries       uint8 `c:"retry_cnt"`
	_             [12]byte
}

// SGE is struct ibv_sge.
type SGE struct {
	_       structs.HostLayout `c:"ibv_sge"`
	Address uint64             `c:"addr"`
	Length  uint32             `c:"length"`
	Key     uint32             `c:"lkey"`
}

// SendWR is struct ibv_send_wr.
type SendWR struct {
	_             structs.HostLayout `c:"ibv_send_wr"`
	ID            uint64             `c:"wr_id"`
	next          uintptr            `c:"next"`
	sges          uintptr            `c:"sg_list"`
	SGECount      int32              `c:"num_sge"`
	Opcode        Opcode             `c:"opcode"`
	Flags         SendFlags          `c:"send_flags"`
	InvalidateKey uint32             `c:"invalidate_rkey"`
	RemoteAddress uint64             `c:"wr.rdma.remote_addr"`
	RemoteKey     uint32             `c:"wr.rdma.rkey"`
	_             [28]byte
	Window        Handle `c:"bind_mw.mw"`
	BindKey       uint32 `c:"bind_mw.rkey"`
	BindRegion    Handle `c:"bind_mw.bind_info.mr"`
	BindAddress   uint64 `c:"bind_mw.bind_info.addr"`
	BindLength    uint64 `c:"bind_mw.bind_info.length"`
	BindAccess    Access `c:"bind_mw.bind_info.mw_access_flags"`
}

// extendedWR is a SendWR with other members of its unions.
type extendedWR struct {
	_            structs.HostLayout `c:"ibv_send_wr,sized"`
	_            [36]byte
	immediate    [4]byte `c:"imm_data"`
	_            uint64  `c:"wr.atomic.remote_addr"`
	compareOrAdd uint64  `c:"wr.atomic.compare_add"`
	swap         uint64  `c:"wr.atomic.swap"`
	atomicKey    uint32  `c:"wr.atomic.rkey"`
}

type receiveWR struct {
	_        structs.HostLayout `c:"ibv_recv_wr"`
	id       uint64             `c:"wr_id"`
	_        uintptr
	sges     uintptr `c:"sg_list"`
	sgeCount int32   `c:"num_sge"`
}

// Event is struct ibv_async_event.
type Event struct {
	_      structs.HostLayout `c:"ibv_async_event"`
	Object Handle             `c:"element.qp"` // or a CQ or SRQ, as Type says
	Type   EventType          `c:"event_type"`
}

// cmChannel is an open node of the connection manager.
type cmChannel struct {
	_  structs.HostLayout `c:"rdma_event_channel,prefix"`
	fd int32              `c:"fd"`
}

type cmID struct {
	_       structs.HostLayout `c:"rdma_cm_id,prefix"`
	Context *Context           `c:"verbs"` // librdmacm's own, once bound to a device
	_       [3]uintptr
	local   sockaddr `c:"route.addr.src_storage"`
	peer    sockaddr `c:"route.addr.dst_storage"`
	_       [16]byte
	PeerGID [16]byte `c:"route.addr.addr.ibaddr.dgid"`
	_       [28]byte
	Port    uint8 `c:"port_num"`
}

type sockaddr struct {
	_      structs.HostLayout `c:"sockaddr_in6,padded"`
	_      [0]uint64
	family uint16   `c:"sin6_family"`
	port   [2]byte  `c:"sin6_port"`
	ip4    [4]byte  `c:"sin6_flowinfo"` // where a sockaddr_in has its address
	ip6    [16]byte `c:"sin6_addr"`
	scope  uint32   `c:"sin6_scope_id"`
	_      [100]byte
}

type connParam struct {
	_          structs.HostLayout `c:"rdma_conn_param"`
	data       *byte              `c:"private_data"`
	dataLength uint8              `c:"private_data_len"`
	inbound    uint8              `c:"responder_resources"`
	outbound   uint8              `c:"initiator_depth"`
	_          uint8
	retries    uint8  `c:"retry_count"`
	rnrRetries uint8  `c:"rnr_retry_count"`
	srq        bool   `c:"srq"`
	qpNumber   uint32 `c:"qp_num"`
}

type cmEvent struct {
	_        structs.HostLayout `c:"rdma_cm_event,prefix"`
	id       *cmID              `c:"id"`
	listener *cmID              `c:"listen_id"`
	kind     CMEventType        `c:"event"`
	status   int32              `c:"status"`
	param    connParam          `c:"param.conn"`
}
