// The commands of /dev/infiniband/uverbs0, in their oldest form.
#include "kernel.h"

#include <sys/eventfd.h>

enum { PORT_ACTIVE = 4, MTU_1024 = 3, MTU_4096 = 5, LINK_ETHERNET = 2, MASK_STATE = 1, FIRST_HANDLE = 16 };

static struct object objects[1 << 14];
static uint32_t next_handle = FIRST_HANDLE;
static size_t pinned;

// pin charges a new object against STANDIN_LOCKABLE, which plays RLIMIT_MEMLOCK in bytes.
static int pin(const struct object *object)
{
	const char *limit = getenv("STANDIN_LOCKABLE");
	if (limit && pinned + object->pinned > strtoull(limit, NULL, 0))
		return ENOMEM;
	pinned += object->pinned;
	return 0;
}

static void make_object(struct call *call)
{
	if (next_handle == LENGTH(objects))
		abort();
	call->handle = next_handle++;
	call->object = &objects[call->handle];
}

static int destroy(uint32_t handle)
{
	pinned -= objects[handle].pinned;
	return 0;
}

// A command and its answer each begin with the common part, and go on with the driver's.
#define COMMAND(name)                                          \
	struct ib_uverbs_##name *in = command;                 \
	struct ib_uverbs_##name##_resp *out = answer;          \
	struct call call = {.in = in + 1, .out = out + 1};     \
	(void)call

static int get_context(void *command, void *answer)
{
	COMMAND(get_context);
	out->async_fd = eventfd(0, EFD_CLOEXEC);
	out->num_comp_vectors = 8;
	if (card.driver->get_context)
		card.driver->get_context(&call);
	return 0;
}

static int query_device(void *command, void *answer)
{
	COMMAND(query_device);
	*out = card.driver->limits;
	out->node_guid = NODE_GUID;
	out->phys_port_cnt = 1;
	out->max_qp = out->max_cq = out->max_mr = out->max_pd = LENGTH(objects);
	out->max_mr_size = 1ULL << 40;
	if (!card.driver->hides_vendor)
		out->vendor_id = card.vendor, out->vendor_part_id = card.part;
	return 0;
}

static int query_port(void *command, void *answer)
{
	COMMAND(query_port);
	*out = (struct ib_uverbs_query_port_resp){
		.state = PORT_ACTIVE, .link_layer = LINK_ETHERNET, .max_mtu = MTU_4096, .active_mtu = MTU_1024,
		.max_msg_sz = card.driver->max_message, .gid_tbl_len = 1, .pkey_tbl_len = 1,
	};
	return 0;
}

static int alloc_pd(void *command, void *answer)
{
	COMMAND(alloc_pd);
	make_object(&call);
	out->pd_handle = call.handle;
	return 0;
}

static int reg_mr(void *command, void *answer)
{
	COMMAND(reg_mr);
	make_object(&call);
	out->mr_handle = call.handle;
	out->lkey = out->rkey = call.handle << 8;
	call.object->pinned = in->length;
	return pin(call.object);
}

static int alloc_mw(void *command, void *answer)
{
	COMMAND(alloc_mw);
	make_object(&call);
	out->mw_handle = call.handle;
	out->rkey = call.handle << 8;
	return 0;
}

static int create_comp_channel(void *command, void *answer)
{
	COMMAND(create_comp_channel);
	out->fd = eventfd(0, EFD_CLOEXEC);
	return 0;
}

static int create_cq(void *command, void *answer)
{
	COMMAND(create_cq);
	make_object(&call);
	out->cq_handle = call.handle;
	out->cqe = in->cqe;
	if (card.driver->create_cq)
		card.driver->create_cq(&call, in->cqe);
	return pin(call.object);
}

static int resize_cq(void *command, void *answer)
{
	COMMAND(resize_cq);
	if (!card.driver->resize_cq)
		return EOPNOTSUPP;
	call.object = &objects[in->cq_handle];
	card.driver->resize_cq(&call);
	out->cqe = in->cqe;
	return 0;
}

static int create_qp(void *command, void *answer)
{
	COMMAND(create_qp);
	make_object(&call);
	struct ib_uverbs_create_qp granted = *in;
	int error = card.driver->create_qp ? card.driver->create_qp(&call, &granted) : 0;
	*out = (struct ib_uverbs_create_qp_resp){
		.qp_handle = call.handle, .qpn = call.handle,
		.max_send_wr = granted.max_send_wr, .max_recv_wr = granted.max_recv_wr,
		.max_send_sge = granted.max_send_sge, .max_recv_sge = granted.max_recv_sge,
		.max_inline_data = granted.max_inline_data,
	};
	return error ? error : pin(call.object);
}

static int modify_qp(const struct ib_uverbs_modify_qp *in)
{
	if (in->attr_mask & MASK_STATE)
		objects[in->qp_handle].state = in->qp_state;
	return 0;
}

static int query_qp(void *command, void *answer)
{
	COMMAND(query_qp);
	out->qp_state = out->cur_qp_state = objects[in->qp_handle].state;
	return 0;
}

static int create_srq(void *command, void *answer)
{
	COMMAND(create_srq);
	make_object(&call);
	*out = (struct ib_uverbs_create_srq_resp){.srq_handle = call.handle, .max_wr = in->max_wr, .max_sge = in->max_sge};
	if (card.driver->create_srq)
		card.driver->create_srq(&call, in->max_wr);
	return 0;
}

static int run(uint32_t code, void *command, void *answer)
{
	switch (code) {
	case IB_USER_VERBS_CMD_GET_CONTEXT:         return get_context(command, answer);
	case IB_USER_VERBS_CMD_QUERY_DEVICE:        return query_device(command, answer);
	case IB_USER_VERBS_CMD_QUERY_PORT:          return query_port(command, answer);
	case IB_USER_VERBS_CMD_ALLOC_PD:            return alloc_pd(command, answer);
	case IB_USER_VERBS_CMD_REG_MR:              return reg_mr(command, answer);
	case IB_USER_VERBS_CMD_ALLOC_MW:            return alloc_mw(command, answer);
	case IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL: return create_comp_channel(command, answer);
	case IB_USER_VERBS_CMD_CREATE_CQ:           return create_cq(command, answer);
	case IB_USER_VERBS_CMD_RESIZE_CQ:           return resize_cq(command, answer);
	case IB_USER_VERBS_CMD_CREATE_QP:           return create_qp(command, answer);
	case IB_USER_VERBS_CMD_MODIFY_QP:           return modify_qp(command);
	case IB_USER_VERBS_CMD_QUERY_QP:            return query_qp(command, answer);
	case IB_USER_VERBS_CMD_CREATE_SRQ:          return create_srq(command, answer);
	case IB_USER_VERBS_CMD_DEREG_MR:            return destroy(((struct ib_uverbs_dereg_mr *)command)->mr_handle);
	case IB_USER_VERBS_CMD_DESTROY_CQ:          return destroy(((struct ib_uverbs_destroy_cq *)command)->cq_handle);
	case IB_USER_VERBS_CMD_DESTROY_QP:          return destroy(((struct ib_uverbs_destroy_qp *)command)->qp_handle);
	case IB_USER_VERBS_CMD_DEALLOC_PD:
	case IB_USER_VERBS_CMD_DEALLOC_MW:
	case IB_USER_VERBS_CMD_MODIFY_SRQ:
	case IB_USER_VERBS_CMD_DESTROY_SRQ:
	case IB_USER_VERBS_CMD_REQ_NOTIFY_CQ:       return 0;
	}
	return EOPNOTSUPP;
}

int uverbs_command(const void *command)
{
	const struct ib_uverbs_cmd_hdr *header = command;
	if (header->command == (IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_EX_CMD_MODIFY_QP)) // hns has no other
		return modify_qp((const void *)((const struct ib_uverbs_ex_cmd_hdr *)(header + 1) + 1));
	uint64_t answer[128] = {0};
	int error = run(header->command, (void *)(header + 1), answer);
	if (!error && header->out_words) // then the command begins with where its answer goes
		memcpy(POINTER(*(const uint64_t *)(header + 1)), answer, header->out_words * 4);
	return error;
}
