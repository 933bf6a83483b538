// What each vendor's driver adds to the answers. The figures follow Linux's drivers where
// those fix them, and are plausible ones where the firmware does. Completion queues are
// shallower than a card's, to save memory.
#include "kernel.h"

#include <sys/param.h>

#include <rdma/bnxt_re-abi.h>
#include <rdma/cxgb4-abi.h>
#include <rdma/erdma-abi.h>
#include <rdma/hns-abi.h>
#include <rdma/irdma-abi.h>
#include <rdma/mlx4-abi.h>
#include <rdma/mlx5-abi.h>
#include <rdma/mlx5_user_ioctl_cmds.h>
#include <rdma/vmw_pvrdma-abi.h>

enum { WINDOWS_TYPE_2B = 1 << 24, HAS_ATOMICS = 1, CQ_DEPTH = (1 << 16) - 1, TABLE_SIZE = 1 << 18 };

#define OUT(type) (*(struct type *)call->out)
#define IN(type) (*(const struct type *)call->in)

static uint32_t power_of_two(uint32_t least) { return least <= 1 ? 1 : 1U << (32 - __builtin_clz(least - 1)); }

static void resize_without_a_trace(struct call *call) {}

// NVIDIA ConnectX-5

static void mlx5_get_context(struct call *call)
{
	OUT(mlx5_ib_alloc_ucontext_resp) = (struct mlx5_ib_alloc_ucontext_resp){
		.qp_tab_size = TABLE_SIZE, .bf_reg_size = 512, .tot_bfregs = IN(mlx5_ib_alloc_ucontext_req_v2).total_num_bfregs,
		.cache_line_size = 64, .max_sq_desc_sz = 1024, .max_rq_desc_sz = 512,
		.max_send_wqebb = 32768, .max_recv_wr = 32768, .max_srq_recv_wr = 32768,
		.num_ports = 1, .cqe_version = 1, .log_uar_size = 12, .num_uars_per_page = 1,
		.response_length = sizeof(struct mlx5_ib_alloc_ucontext_resp),
	};
}

static void mlx5_create_cq(struct call *call, uint32_t entries)
{
	call->object->ring = POINTER(IN(mlx5_ib_create_cq).buf_addr);
	call->object->pinned = (entries + 1) * IN(mlx5_ib_create_cq).cqe_size;
	OUT(mlx5_ib_create_cq_resp).cqn = call->handle;
}

// The library looks in the old ring for the card's last entry. This serves a queue's first resize.
static void mlx5_resize_cq(struct call *call)
{
	const int opcode_byte = 63, resized = 5 << 4;
	((uint8_t *)call->object->ring)[opcode_byte] = resized;
}

static int mlx5_create_qp(struct call *call, struct ib_uverbs_create_qp *size)
{
	const struct mlx5_ib_create_qp *in = call->in;
	call->object->pinned = in->sq_wqe_count * 64 + (in->rq_wqe_count << in->rq_wqe_shift);
	// No driver refuses this. It lets a test see what the library asked for.
	return in->flags & MLX5_QP_FLAG_SCATTER_CQE ? ENOTRECOVERABLE : 0;
}

// set_bit counts as the firmware's layouts do, from the top of the first byte.
static int set_bit(struct ib_uverbs_ioctl_hdr *command, int attribute, int bit)
{
	for (int i = 0; i < command->num_attrs; i++) {
		if (command->attrs[i].attr_id == attribute) {
			((uint8_t *)POINTER(command->attrs[i].data))[bit / 8] |= 0x80 >> bit % 8;
			return 0;
		}
	}
	return EINVAL;
}

// The library asks the firmware whether the card, and then a queue pair, places data in order.
static int mlx5_ioctl(struct ib_uverbs_ioctl_hdr *command)
{
	const int card_is_in_order = 0x80 + 0x62, queue_pair_is_in_order = 0xc0 + 0x5a;
	if (command->object_id == MLX5_IB_OBJECT_DEVX && command->method_id == MLX5_IB_METHOD_DEVX_OTHER)
		return set_bit(command, MLX5_IB_ATTR_DEVX_OTHER_CMD_OUT, card_is_in_order);
	if (command->object_id == MLX5_IB_OBJECT_DEVX_OBJ && command->method_id == MLX5_IB_METHOD_DEVX_OBJ_QUERY)
		return set_bit(command, MLX5_IB_ATTR_DEVX_OBJ_QUERY_CMD_OUT, queue_pair_is_in_order);
	return ENOTTY;
}

static const struct driver mlx5 = {
	"mlx5",
	{.max_qp_wr = 32768, .max_sge = 30, .max_sge_rd = 30, .max_cqe = CQ_DEPTH, .max_qp_rd_atom = 16, .max_qp_init_rd_atom = 16,
	 .max_srq = 1024, .max_srq_wr = 32767, .max_srq_sge = 31, .max_mw = 1024, .device_cap_flags = WINDOWS_TYPE_2B, .atomic_cap = HAS_ATOMICS},
	.max_message = 1 << 30, .get_context = mlx5_get_context, .create_cq = mlx5_create_cq, .resize_cq = mlx5_resize_cq,
	.create_qp = mlx5_create_qp, .ioctl = mlx5_ioctl,
};

// NVIDIA ConnectX-3 Pro

enum { MLX4_CQE_SIZE = 32, MLX4_CARD_OWNS = 0x80, MLX4_RESIZED = 0x16 };

static void mlx4_get_context(struct call *call)
{
	OUT(mlx4_ib_alloc_ucontext_resp) = (struct mlx4_ib_alloc_ucontext_resp){.qp_tab_size = TABLE_SIZE, .bf_reg_size = 512, .bf_regs_per_page = 8};
}

static void mlx4_create_cq(struct call *call, uint32_t entries)
{
	uint8_t *ring = call->object->ring = POINTER(IN(mlx4_ib_create_cq).buf_addr);
	for (uint32_t i = 1; i <= entries + 1; i++)
		ring[i * MLX4_CQE_SIZE - 1] = MLX4_CARD_OWNS;
}

static void mlx4_resize_cq(struct call *call)
{
	((uint8_t *)call->object->ring)[MLX4_CQE_SIZE - 1] = MLX4_RESIZED;
	((uint8_t *)POINTER(IN(mlx4_ib_resize_cq).buf_addr))[2 * MLX4_CQE_SIZE - 1] = MLX4_CARD_OWNS; // the next to be polled
}

static int mlx4_create_qp(struct call *call, struct ib_uverbs_create_qp *size)
{
	const int max_request_size = 1008, max_entries = 16384;
	const struct mlx4_ib_create_qp *in = call->in;
	return 1 << in->log_sq_stride > power_of_two(max_request_size) || 1 << in->log_sq_bb_count > max_entries ? EINVAL : 0;
}

static const struct driver mlx4 = {
	"mlx4",
	{.max_qp_wr = 16351, .max_sge = 32, .max_sge_rd = 30, .max_cqe = CQ_DEPTH, .max_qp_rd_atom = 16, .max_qp_init_rd_atom = 128,
	 .max_srq = 1024, .max_srq_wr = 16383, .max_srq_sge = 31, .device_cap_flags = WINDOWS_TYPE_2B, .atomic_cap = HAS_ATOMICS},
	.max_message = 1 << 30, .get_context = mlx4_get_context, .create_cq = mlx4_create_cq, .resize_cq = mlx4_resize_cq,
	.create_qp = mlx4_create_qp,
};

// Broadcom BCM57508 under Linux 6.1, which resizes no completion queue

static void bnxt_get_context(struct call *call)
{
	OUT(bnxt_re_uctx_resp) = (struct bnxt_re_uctx_resp){
		.max_qp = TABLE_SIZE, .pg_size = PAGE, .cqe_sz = 32, .max_cqd = CQ_DEPTH,
		.comp_mask = BNXT_RE_UCNTX_CMASK_HAVE_CCTX | BNXT_RE_UCNTX_CMASK_HAVE_MODE, .chip_id0 = card.part,
	};
}

static void bnxt_create_cq(struct call *call, uint32_t entries)
{
	OUT(bnxt_re_cq_resp).cqid = call->handle;
	OUT(bnxt_re_cq_resp).phase = 1;
}

static int bnxt_create_qp(struct call *call, struct ib_uverbs_create_qp *size)
{
	const uint32_t max_inline = 96;
	OUT(bnxt_re_qp_resp).qpid = call->handle;
	return size->max_inline_data > max_inline ? EINVAL : 0;
}

static const struct driver bnxt_re = {
	"bnxt_re",
	{.max_qp_wr = 65534, .max_sge = 6, .max_sge_rd = 6, .max_cqe = CQ_DEPTH, .max_qp_rd_atom = 126, .max_qp_init_rd_atom = 126,
	 .max_srq = 1024, .max_srq_wr = 65534, .max_srq_sge = 6, .max_mw = 1024, .device_cap_flags = WINDOWS_TYPE_2B, .atomic_cap = HAS_ATOMICS},
	.max_message = 1U << 31, .get_context = bnxt_get_context, .create_cq = bnxt_create_cq, .create_qp = bnxt_create_qp,
};

// Intel E810, in either mode

enum { IRDMA_SGES = 13, IRDMA_INBOUND_READS = 127 };

static void irdma_get_context(struct call *call)
{
	const int resizes_cq = 2;
	OUT(irdma_alloc_ucontext_resp) = (struct irdma_alloc_ucontext_resp){
		.kernel_ver = IRDMA_ABI_VER, .hw_rev = 2, .feature_flags = resizes_cq,
		.max_hw_wq_frags = IRDMA_SGES, .max_hw_read_sges = IRDMA_SGES, .max_hw_inline = 101, .max_hw_sq_chunk = 8,
		.max_hw_rq_quanta = 32768, .max_hw_wq_quanta = 32768, .min_hw_cq_size = 1, .max_hw_cq_size = 1048575,
	};
}

static void irdma_create_cq(struct call *call, uint32_t entries)
{
	OUT(irdma_create_cq_resp) = (struct irdma_create_cq_resp){call->handle, entries};
}

static int irdma_create_qp(struct call *call, struct ib_uverbs_create_qp *size)
{
	OUT(irdma_create_qp_resp) = (struct irdma_create_qp_resp){
		.qp_id = call->handle, .actual_sq_size = size->max_send_wr, .actual_rq_size = size->max_recv_wr, .lsmm = card.is_iwarp,
		.qp_caps = card.is_iwarp ? 1 : 3, // Write, and Send, with immediate data
	};
	return 0;
}

static void irdma_report_read_limits(uint8_t *inbound, uint8_t *outbound)
{
	if (card.is_iwarp)
		*inbound = 0, *outbound = IRDMA_INBOUND_READS;
}

static const struct driver irdma = {
	"irdma",
	{.max_qp_wr = 4063, .max_sge = IRDMA_SGES, .max_sge_rd = IRDMA_SGES, .max_cqe = CQ_DEPTH,
	 .max_qp_rd_atom = IRDMA_INBOUND_READS, .max_qp_init_rd_atom = 255, .max_mw = 1024,
	 .max_srq = 1024, .max_srq_wr = 4063, .max_srq_sge = IRDMA_SGES}, // as on the next generation, whose SRQs few libraries know
	.max_message = 1 << 30, .get_context = irdma_get_context, .create_cq = irdma_create_cq, .resize_cq = resize_without_a_trace,
	.create_qp = irdma_create_qp, .report_read_limits = irdma_report_read_limits,
};

// Microsoft MANA under Linux 6.12, but with windows. Debian 12 has no header for it.

static void mana_create_cq(struct call *call, uint32_t entries) { *(uint32_t *)call->out = call->handle; }

static int mana_create_qp(struct call *call, struct ib_uverbs_create_qp *size)
{
	uint32_t *queue_ids = call->out;
	for (int i = 0; i < 4; i++)
		queue_ids[i] = 4 * call->handle;
	return 0;
}

static const struct driver mana = {
	"mana",
	{.max_qp_wr = 16384, .max_sge = 15, .max_sge_rd = 15, .max_cqe = 16384, .max_qp_rd_atom = 16, .max_qp_init_rd_atom = 16,
	 .max_mw = 1024, .device_cap_flags = WINDOWS_TYPE_2B},
	.hides_vendor = true, .create_cq = mana_create_cq, .create_qp = mana_create_qp,
};

// Chelsio T5, whose rings the kernel allocates

enum { CXGB4_STATUS_PAGE = PAGE, CXGB4_SEND_SIZE = 320, CXGB4_RECEIVE_SIZE = 128, CXGB4_CQE_SIZE = 64 };

static void cxgb4_get_context(struct call *call)
{
	OUT(c4iw_alloc_ucontext_resp) = (struct c4iw_alloc_ucontext_resp){CXGB4_STATUS_PAGE, PAGE};
}

static void cxgb4_map(void *memory, off_t offset)
{
	const int queue_pair_count = 2, completion_queue_count = 4;
	uint64_t *status = memory;
	if (offset == CXGB4_STATUS_PAGE)
		status[queue_pair_count] = status[completion_queue_count] = TABLE_SIZE;
}

static void cxgb4_create_cq(struct call *call, uint32_t entries)
{
	uint32_t size = roundup(entries + 2, 64);
	OUT(c4iw_create_cq_resp) = (struct c4iw_create_cq_resp){
		.cqid = call->handle, .size = size - 1, .memsize = size * CXGB4_CQE_SIZE, .flags = C4IW_64B_CQE,
	};
}

static int cxgb4_create_qp(struct call *call, struct ib_uverbs_create_qp *size)
{
	const uint32_t max_inline = 280;
	if (size->max_inline_data > max_inline)
		return EINVAL;
	uint32_t sends = MAX(size->max_send_wr + 1, 8), receives = MAX(size->max_recv_wr + 1, 8);
	size->max_inline_data = max_inline;
	OUT(c4iw_create_qp_resp) = (struct c4iw_create_qp_resp){
		.sqid = call->handle, .rqid = call->handle, .sq_size = sends, .rq_size = receives, .flags = C4IW_QPF_WRITE_W_IMM,
		.sq_memsize = roundup((sends + 2) * CXGB4_SEND_SIZE, PAGE), .rq_memsize = roundup((receives + 2) * CXGB4_RECEIVE_SIZE, PAGE),
	};
	return 0;
}

static const struct driver cxgb4 = {
	"cxgb4",
	{.max_qp_wr = 8191, .max_sge = 4, .max_sge_rd = 1, .max_cqe = 65518, .max_qp_rd_atom = 32, .max_qp_init_rd_atom = 32},
	.max_message = -1, .get_context = cxgb4_get_context, .map = cxgb4_map, .create_cq = cxgb4_create_cq, .create_qp = cxgb4_create_qp,
};

// Alibaba ERDMA

static void erdma_create_cq(struct call *call, uint32_t entries)
{
	OUT(erdma_uresp_create_cq) = (struct erdma_uresp_create_cq){call->handle, power_of_two(entries)};
}

static int erdma_create_qp(struct call *call, struct ib_uverbs_create_qp *size)
{
	const uint32_t max_inline = 96, blocks_per_request = 4, block_size = 32;
	uint32_t blocks = power_of_two(size->max_send_wr * blocks_per_request);
	OUT(erdma_uresp_create_qp) = (struct erdma_uresp_create_qp){
		.qp_id = call->handle, .num_sqe = blocks, .num_rqe = power_of_two(size->max_recv_wr), .rq_offset = roundup(blocks * block_size, PAGE),
	};
	return size->max_inline_data > max_inline ? EINVAL : 0;
}

static void erdma_report_read_limits(uint8_t *inbound, uint8_t *outbound) { *inbound = *outbound = 128; }

static const struct driver erdma = {
	"erdma",
	{.max_qp_wr = 8192, .max_sge = 1, .max_sge_rd = 1, .max_cqe = CQ_DEPTH, .max_qp_rd_atom = 128, .max_qp_init_rd_atom = 128, .max_mw = 1024},
	.max_message = -1, .create_cq = erdma_create_cq, .create_qp = erdma_create_qp, .report_read_limits = erdma_report_read_limits,
};

// HiSilicon HIP08, which grants less inline room than is asked for, and does not fail

static void hns_get_context(struct call *call)
{
	OUT(hns_roce_ib_alloc_ucontext_resp) = (struct hns_roce_ib_alloc_ucontext_resp){.qp_tab_size = TABLE_SIZE, .cqe_size = 32, .srq_tab_size = TABLE_SIZE};
}

static void hns_create_cq(struct call *call, uint32_t entries) { OUT(hns_roce_ib_create_cq_resp).cqn = call->handle; }

static int hns_create_qp(struct call *call, struct ib_uverbs_create_qp *size)
{
	size->max_inline_data = MIN(size->max_inline_data, 32);
	return 0;
}

static void hns_create_srq(struct call *call, uint32_t depth) { OUT(hns_roce_ib_create_srq_resp).srqn = call->handle; }

static const struct driver hns = {
	"hns",
	{.max_qp_wr = 32768, .max_sge = 32, .max_sge_rd = 32, .max_cqe = CQ_DEPTH, .max_qp_rd_atom = 128, .max_qp_init_rd_atom = 128,
	 .max_srq = 1024, .max_srq_wr = 32768, .max_srq_sge = 63, .hw_ver = 0x100, .atomic_cap = HAS_ATOMICS},
	.max_message = 1U << 31, .get_context = hns_get_context, .create_cq = hns_create_cq, .create_qp = hns_create_qp, .create_srq = hns_create_srq,
};

// VMware PVRDMA, which grants no inline room, and does not fail

static void pvrdma_get_context(struct call *call) { OUT(pvrdma_alloc_ucontext_resp).qp_tab_size = 0xffff; }

static int pvrdma_create_qp(struct call *call, struct ib_uverbs_create_qp *size)
{
	size->max_inline_data = 0;
	return 0;
}

static const struct driver vmw_pvrdma = {
	"vmw_pvrdma",
	{.max_qp_wr = 1024, .max_sge = 16, .max_sge_rd = 16, .max_cqe = CQ_DEPTH, .max_qp_rd_atom = 16, .max_qp_init_rd_atom = 16,
	 .max_srq = 1024, .max_srq_wr = 1024, .max_srq_sge = 16, .atomic_cap = HAS_ATOMICS},
	.max_message = 1U << 31, .get_context = pvrdma_get_context, .create_qp = pvrdma_create_qp,
};

const struct driver *find_driver(const char *name)
{
	static const struct driver *const drivers[] = {&mlx5, &mlx4, &bnxt_re, &irdma, &mana, &cxgb4, &erdma, &hns, &vmw_pvrdma};
	for (size_t i = 0; i < LENGTH(drivers); i++)
		if (!strcmp(drivers[i]->name, name))
			return drivers[i];
	return NULL;
}
