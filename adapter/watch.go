package adapter

import (
	"context"

	"github.com/netdirect-go/netdirect/internal/base/netif"
)

// WatchAddresses returns a channel that gets a value whenever the answer of
// [QueryAddressList] or [List] may have changed since the call: an address, an
// interface or an RDMA device has come or gone. Call it before the first query, and
// query again on each value.
//
// Values that nobody has taken merge into one, and some come without a change. Where
// the system tells of no changes, as outside Linux or without netlink sockets, one
// comes every two seconds. The channel is closed once ctx has ended.
func WatchAddresses(ctx context.Context) <-chan struct{} {
	return netif.Watch(ctx, netif.Links, netif.RDMADevices)
}
