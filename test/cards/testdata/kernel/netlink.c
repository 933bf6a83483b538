// RDMA's netlink, from which the libraries learn of the card, its driver and its nodes.
#include "kernel.h"

#include <rdma/rdma_netlink.h>
#include <rdma/rdma_user_cm.h>
#include <sys/sysmacros.h>

enum { NODE_CA = 1, NODE_RNIC = 4 };

static void put(struct nlmsghdr *message, int type, const void *value, size_t size)
{
	struct nlattr *attribute = (void *)((char *)message + message->nlmsg_len);
	*attribute = (struct nlattr){NLA_HDRLEN + size, type};
	memcpy(attribute + 1, value, size);
	message->nlmsg_len += NLA_ALIGN(attribute->nla_len);
}

#define PUT(message, name, type, value) put(message, RDMA_NLDEV_ATTR_##name, &(type){value}, sizeof(type))
#define PUT_TEXT(message, name, text) put(message, RDMA_NLDEV_ATTR_##name, text, strlen(text) + 1)

static void describe_card(struct nlmsghdr *message)
{
	PUT(message, DEV_INDEX, uint32_t, DEVICE_INDEX);
	PUT_TEXT(message, DEV_NAME, card.name);
	PUT(message, PORT_INDEX, uint32_t, 1);
	PUT(message, NODE_GUID, uint64_t, __builtin_bswap64(NODE_GUID));
	PUT(message, DEV_NODE_TYPE, uint8_t, card.is_iwarp ? NODE_RNIC : NODE_CA);
}

static void describe_node(struct nlmsghdr *message, bool is_cm)
{
	PUT(message, CHARDEV, uint64_t, makedev(NODE_MAJOR, is_cm ? CM_MINOR : UVERBS_MINOR));
	PUT(message, CHARDEV_ABI, uint64_t, is_cm ? RDMA_USER_CM_ABI_VERSION : card.abi);
	PUT_TEXT(message, CHARDEV_NAME, is_cm ? "rdma_cm" : "uverbs0");
	PUT(message, UVERBS_DRIVER_ID, uint32_t, card.driver_id);
}

size_t netlink_answer(const struct nlmsghdr *request, void *answer)
{
	struct nlmsghdr *message = answer;
	*message = (struct nlmsghdr){NLMSG_HDRLEN, request->nlmsg_type, 0, request->nlmsg_seq, request->nlmsg_pid};
	switch (RDMA_NL_GET_OP(request->nlmsg_type)) {
	case RDMA_NLDEV_CMD_GET:
		describe_card(message);
		break;
	case RDMA_NLDEV_CMD_GET_CHARDEV:
		describe_node(message, memmem(request, request->nlmsg_len, "rdma_cm", sizeof "rdma_cm"));
		break;
	default:
		message->nlmsg_type = NLMSG_ERROR;
		message->nlmsg_len = NLMSG_LENGTH(sizeof(struct nlmsgerr));
		*(struct nlmsgerr *)NLMSG_DATA(message) = (struct nlmsgerr){-EOPNOTSUPP, *request};
	}
	return message->nlmsg_len;
}
