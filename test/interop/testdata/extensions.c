// A verbs client for TestAtomicsAndImmediateDataAgainstC: extensions ADDRESS PORT.
// Each side's private data names its memory, whose first word is a counter.
#include <arpa/inet.h>
#include <endian.h>
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include <rdma/rdma_cma.h>
#include <rdma/rdma_verbs.h>

struct __attribute__((packed)) grant {
	uint64_t address; // both big-endian
	uint32_t key;
};

static struct {
	uint64_t counter, old;
	char inbox[64], text[4096];
} memory = {.counter = 500};

static struct rdma_cm_id *id;
static struct ibv_mr *region;

static void check(int failed, const char *step) {
	if (failed)
		err(1, "%s", step);
}

static void complete(struct ibv_send_wr *request, void *data, uint32_t length) {
	struct ibv_sge sge = {(uintptr_t)data, length, region->lkey};
	struct ibv_send_wr *refused;
	struct ibv_wc result;
	request->sg_list = &sge, request->num_sge = 1, request->send_flags = IBV_SEND_SIGNALED;
	check(ibv_post_send(id->qp, request, &refused), "post");
	check(rdma_get_send_comp(id, &result) != 1, "wait");
	if (result.status != IBV_WC_SUCCESS)
		errx(1, "opcode %d: %s", request->opcode, ibv_wc_status_str(result.status));
}

static uint64_t atomic(struct grant peer, enum ibv_wr_opcode opcode, uint64_t compare_add, uint64_t swap) {
	struct ibv_send_wr request = {.opcode = opcode, .wr.atomic = {be64toh(peer.address), compare_add, swap, ntohl(peer.key)}};
	complete(&request, &memory.old, sizeof memory.old);
	return memory.old;
}

int main(int argc, char **argv) {
	struct rdma_addrinfo hints = {.ai_port_space = RDMA_PS_TCP}, *server;
	struct ibv_qp_init_attr queues = {.cap = {1, 1, 1, 1}};
	check(argc != 3 || rdma_getaddrinfo(argv[1], argv[2], &hints, &server), "resolve");
	check(rdma_create_ep(&id, server, NULL, &queues), "create");
	region = ibv_reg_mr(id->pd, &memory, sizeof memory, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC);
	check(!region || rdma_post_recv(id, NULL, &memory, 0, region), "prepare");

	struct grant own = {htobe64((uintptr_t)&memory), htonl(region->rkey)}, peer;
	struct rdma_conn_param terms = {&own, sizeof own, .responder_resources = 1, .initiator_depth = 1, .retry_count = 7, .rnr_retry_count = 7};
	check(rdma_connect(id, &terms), "connect");
	memcpy(&peer, id->event->param.conn.private_data, sizeof peer);

	printf("added to %" PRIu64 "\n", atomic(peer, IBV_WR_ATOMIC_FETCH_AND_ADD, 20, 0));
	printf("swapped %" PRIu64 "\n", atomic(peer, IBV_WR_ATOMIC_CMP_AND_SWP, 120, 7));
	memset(memory.text, 'c', sizeof memory.text);
	struct ibv_send_wr write = {
		.opcode = IBV_WR_RDMA_WRITE_WITH_IMM, .imm_data = htonl(0x01020304), .wr.rdma = {be64toh(peer.address) + 8, ntohl(peer.key)}};
	complete(&write, memory.text, sizeof memory.text);

	struct ibv_wc result;
	check(rdma_get_recv_comp(id, &result) != 1, "wait");
	if (result.status != IBV_WC_SUCCESS || result.opcode != IBV_WC_RECV_RDMA_WITH_IMM)
		errx(1, "the Receive has opcode %d: %s", result.opcode, ibv_wc_status_str(result.status));
	printf("immediate %#x after %u bytes: %s\ncounter %" PRIu64 "\n", ntohl(result.imm_data), result.byte_len, memory.inbox, memory.counter);
	fflush(stdout);
	check(rdma_get_cm_event(id->channel, &(struct rdma_cm_event *){0}), "await the end");
	return 0;
}
