// The commands of /dev/infiniband/rdma_cm. It connects IDs of this process by their ports.
#include "kernel.h"

#include <rdma/rdma_user_cm.h>
#include <sys/syscall.h>
#include <unistd.h>

enum event_type { ADDRESS_RESOLVED = 0, ROUTE_RESOLVED = 2, CONNECT_REQUEST = 4, CONNECT_RESPONSE = 5, ESTABLISHED = 9, DISCONNECTED = 10 };
enum { MASK_STATE = 1, MASK_MTU = 1 << 8, MTU_1024 = 3, STATE_READY_TO_RECEIVE = 2 };

static struct id {
	uint64_t uid; // the library's name for it
	int channel;
	struct sockaddr_in6 local, remote; // or a sockaddr_in, whose port lies in the same place
	struct id *peer;
	bool listens;
	uint32_t events_reported;
} ids[256];
static uint32_t id_count;

static struct event {
	struct id *owner; // the listener of a request; NULL once the event is taken
	struct rdma_ucm_event_resp body;
} events[1024];
static uint32_t event_count;

static struct id *make_id(int channel, uint64_t uid)
{
	if (id_count == LENGTH(ids))
		abort();
	ids[id_count] = (struct id){.uid = uid, .channel = channel};
	return &ids[id_count++];
}

static int raise_event(struct id *owner, const struct id *about, enum event_type type, const struct rdma_ucm_conn_param *terms)
{
	if (event_count == LENGTH(events))
		abort();
	struct event *event = &events[event_count++];
	*event = (struct event){owner, {.id = about - ids, .event = type}};
	if (terms)
		event->body.param.conn = *terms;
	return syscall(SYS_write, owner->channel, &(uint64_t){1}, sizeof(uint64_t)) < 0 ? errno : 0;
}

static int get_event(int channel, const struct rdma_ucm_get_event *in)
{
	for (struct event *event = events; event < events + event_count; event++) {
		if (event->owner && event->owner->channel == channel) {
			event->body.uid = event->owner->uid;
			event->owner->events_reported++;
			event->owner = NULL;
			memcpy(POINTER(in->response), &event->body, sizeof event->body);
			return 0;
		}
	}
	return EAGAIN;
}

static int create_id(int channel, const struct rdma_ucm_create_id *in)
{
	((struct rdma_ucm_create_id_resp *)POINTER(in->response))->id = make_id(channel, in->uid) - ids;
	return 0;
}

static int disconnect(struct id *id)
{
	struct id *peer = id->peer;
	if (!peer)
		return 0;
	id->peer = peer->peer = NULL;
	return raise_event(peer, peer, DISCONNECTED, NULL) ?: raise_event(id, id, DISCONNECTED, NULL);
}

static int destroy_id(const struct rdma_ucm_destroy_id *in)
{
	struct id *id = &ids[in->id];
	int error = disconnect(id);
	id->listens = false;
	for (struct event *event = events; event < events + event_count; event++)
		if (event->owner == id)
			event->owner = NULL;
	((struct rdma_ucm_destroy_id_resp *)POINTER(in->response))->events_reported = id->events_reported;
	return error;
}

static int bind_id(const struct rdma_ucm_bind_ip *in)
{
	struct id *id = &ids[in->id];
	id->local = in->addr;
	if (!id->local.sin6_port)
		id->local.sin6_port = htons(1024 + in->id);
	return 0;
}

static int resolve_address(const struct rdma_ucm_resolve_ip *in)
{
	struct id *id = &ids[in->id];
	id->remote = in->dst_addr;
	return raise_event(id, id, ADDRESS_RESOLVED, NULL);
}

static int query_route(const struct rdma_ucm_query *in)
{
	const struct id *id = &ids[in->id];
	*(struct rdma_ucm_query_route_resp *)POINTER(in->response) = (struct rdma_ucm_query_route_resp){
		.node_guid = NODE_GUID, .ibdev_index = DEVICE_INDEX, .port_num = 1, .src_addr = id->local, .dst_addr = id->remote,
	};
	return 0;
}

static int init_qp_attr(const struct rdma_ucm_init_qp_attr *in)
{
	bool has_path = !card.is_iwarp && in->qp_state == STATE_READY_TO_RECEIVE;
	*(struct ib_uverbs_qp_attr *)POINTER(in->response) = (struct ib_uverbs_qp_attr){
		.qp_attr_mask = MASK_STATE | (has_path ? MASK_MTU : 0), .qp_state = in->qp_state, .path_mtu = MTU_1024,
	};
	return 0;
}

// as_peer_sees turns the read limits around.
static struct rdma_ucm_conn_param as_peer_sees(const struct rdma_ucm_conn_param *terms)
{
	struct rdma_ucm_conn_param seen = *terms;
	seen.responder_resources = terms->initiator_depth;
	seen.initiator_depth = terms->responder_resources;
	return seen;
}

static int connect_id(const struct rdma_ucm_connect *in)
{
	struct id *id = &ids[in->id];
	const char *rnr_retries = getenv("STANDIN_RNR_RETRIES");
	if (rnr_retries && atoi(rnr_retries) != in->conn_param.rnr_retry_count)
		return EINVAL;
	for (struct id *listener = ids; listener < ids + id_count; listener++) {
		if (!listener->listens || listener->local.sin6_port != id->remote.sin6_port)
			continue;
		struct id *peer = id->peer = make_id(listener->channel, 0);
		peer->peer = id, peer->local = id->remote, peer->remote = id->local;
		struct rdma_ucm_conn_param terms = as_peer_sees(&in->conn_param);
		if (card.driver->report_read_limits)
			card.driver->report_read_limits(&terms.responder_resources, &terms.initiator_depth);
		return raise_event(listener, peer, CONNECT_REQUEST, &terms);
	}
	return ECONNREFUSED;
}

static int accept_id(const struct rdma_ucm_accept *in)
{
	struct id *id = &ids[in->id], *peer = id->peer;
	if (!peer)
		return EINVAL;
	if (!in->conn_param.valid) // the connecting side confirms
		return raise_event(peer, peer, ESTABLISHED, NULL);
	id->uid = in->uid;
	struct rdma_ucm_conn_param terms = as_peer_sees(&in->conn_param);
	if (!card.is_iwarp)
		return raise_event(peer, peer, CONNECT_RESPONSE, &terms);
	return raise_event(id, id, ESTABLISHED, NULL) ?: raise_event(peer, peer, ESTABLISHED, &terms);
}

int cm_command(int channel, const void *command)
{
	const struct rdma_ucm_cmd_hdr *header = command;
	const void *in = header + 1;
	const uint32_t *id = in; // where a command begins with one
	switch (header->cmd) {
	case RDMA_USER_CM_CMD_CREATE_ID:     return create_id(channel, in);
	case RDMA_USER_CM_CMD_DESTROY_ID:    return destroy_id(in);
	case RDMA_USER_CM_CMD_BIND_IP:       return bind_id(in);
	case RDMA_USER_CM_CMD_RESOLVE_IP:    return resolve_address(in);
	case RDMA_USER_CM_CMD_RESOLVE_ROUTE: return raise_event(&ids[*id], &ids[*id], ROUTE_RESOLVED, NULL);
	case RDMA_USER_CM_CMD_QUERY_ROUTE:   return query_route(in);
	case RDMA_USER_CM_CMD_INIT_QP_ATTR:  return init_qp_attr(in);
	case RDMA_USER_CM_CMD_CONNECT:       return connect_id(in);
	case RDMA_USER_CM_CMD_ACCEPT:        return accept_id(in);
	case RDMA_USER_CM_CMD_DISCONNECT:    return disconnect(&ids[*id]);
	case RDMA_USER_CM_CMD_GET_EVENT:     return get_event(channel, in);
	case RDMA_USER_CM_CMD_LISTEN:        ids[*id].listens = true; return 0;
	case RDMA_USER_CM_CMD_SET_OPTION:    return 0;
	}
	return ENOSYS; // which makes librdmacm use the commands above
}
