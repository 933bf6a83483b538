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
// Several changes may give one value, and a value may come without a change. If the system
// does not report changes, a value comes every two seconds. That is so outside Linux, and
// where netlink sockets are forbidden. The channel is closed once ctx has ended.
func WatchAddresses(ctx context.Context) <-chan struct{} {
	return netif.Watch(ctx, netif.Links, netif.RDMADevices)
}
