// A stand-in for Linux's RDMA stack with one card, preloaded into a test. It answers
// the commands of rdma-core's libraries, and nothing ever reads their queues.
#ifndef KERNEL_H
#define KERNEL_H

#define _GNU_SOURCE
#include <errno.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <linux/netlink.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/rdma_user_ioctl_cmds.h>

#define LENGTH(array) (sizeof(array) / sizeof(*(array)))
#define POINTER(address) ((void *)(uintptr_t)(address))

enum { DEVICE_INDEX = 1, NODE_MAJOR = 231, UVERBS_MINOR = 192, CM_MINOR = 58, PAGE = 4096 };
#define NODE_GUID 0x0100000000000002ULL

// An object is a protection domain, region, window or queue. Its index is its handle.
struct object {
	size_t pinned; // bytes of locked memory
	void *ring;    // of a completion queue, where the card has to write to it
	uint8_t state; // of a queue pair
};

// A call is the part of a command that belongs to the vendor's driver.
struct call {
	const void *in;
	void *out; // zeroed
	uint32_t handle;
	struct object *object;
};

// A driver has a card's figures, and fills in its part of each answer. Any function
// may be missing. Those with a result return an errno.
struct driver {
	const char *name;
	struct ib_uverbs_query_device_resp limits;
	uint32_t max_message;
	bool hides_vendor;
	void (*get_context)(struct call *);
	void (*create_cq)(struct call *, uint32_t entries);
	void (*resize_cq)(struct call *);
	int (*create_qp)(struct call *, struct ib_uverbs_create_qp *);
	void (*create_srq)(struct call *, uint32_t depth);
	void (*map)(void *memory, off_t offset);
	int (*ioctl)(struct ib_uverbs_ioctl_hdr *);
	void (*report_read_limits)(uint8_t *inbound, uint8_t *outbound); // of a connection request
};

// The card, as the test describes it in STANDIN_CARD.
extern struct card {
	char name[32];
	unsigned driver_id, abi, vendor, part;
	bool is_iwarp;
	const struct driver *driver;
} card;

const struct driver *find_driver(const char *name);

// These run under one lock, and return an errno.
int uverbs_command(const void *command);
int cm_command(int channel, const void *command);

// netlink_answer returns the length of its answer.
size_t netlink_answer(const struct nlmsghdr *request, void *answer);

#endif
