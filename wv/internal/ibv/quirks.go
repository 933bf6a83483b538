//go:build linux

package ibv

// The vendor IDs of the devices that need special care.
const (
	vendorBroadcom  = 0x14e4
	vendorChelsio   = 0x1425
	vendorHuawei    = 0x19e5
	vendorIntel     = 0x8086
	vendorMicrosoft = 0x1414
	vendorRXE       = 0xffffff
	vendorSIW       = 0x626d74
)

// hip08Version is the hardware version of Huawei's HIP08. Its driver sets the shortest RNR timer
// whatever it is given: hns_roce_v2_set_opt_fields in hw/hns/hns_roce_hw_v2.c.
const hip08Version = 0x100

// quirks are what a card's driver does wrong, and no attribute or harmless trial shows.
type quirks struct {
	resizeCorrupts bool // a refused resize of a completion queue corrupts the heap
	ignoresInline  bool // any inline size is granted, and the flag ignored
	refusesBind    bool // windows can be created, but not bound
	readRingBytes  int  // Reads also take room in a ring of this size, unless it is 0
	fusesRequests  bool // requests of one post may be merged, and lose their flags
	dropsFences    bool // only a Send keeps its fence
	closedIsEINVAL bool // that is what a post says once the connection has closed
	garblesOffer   bool // on iWARP, a connection request does not have the peer's read limits
}

// quirksByVendor is the one list of cards. A row's source is in rdma-core 65
// (providers/) or in Linux 6.12 (hw/, under drivers/infiniband).
var quirksByVendor = map[uint32]quirks{
	vendorBroadcom: {
		resizeCorrupts: true, // bnxt_re_resize_cq in providers/bnxt_re/verbs.c frees the live ring, since rdma-core 51
	},
	vendorChelsio: {
		fusesRequests:  true, // post_write_cmpl in providers/cxgb4/qp.c
		dropsFences:    true, // c4iw_post_send in providers/cxgb4/qp.c
		closedIsEINVAL: true, // c4iw_post_send and c4iw_post_receive in providers/cxgb4/qp.c
	},
	vendorIntel: {
		garblesOffer: true, // irdma_send_cm_event in hw/irdma/cm.c gives one limit, and that is the card's own
	},
	vendorMicrosoft: {
		ignoresInline: true, // mana_ib_post_send_request in providers/mana/wr.c
		refusesBind:   true, // is_opcode_supported in providers/mana/wr.c
		readRingBytes: 4096, // get_queue_size in providers/mana/qp.c
	},
}
