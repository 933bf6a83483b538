//go:build linux

package ibv

import (
	"context"
	"log/slog"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/verbs"
)

func (d *device) CanCapRate() error {
	switch {
	case d.traits.iwarp:
		return fault.New(nd.NotSupported, "%s is an iWARP device, whose connections have no static rate; leave the rate at 0", d.name)
	case d.traits.rxe:
		return fault.New(nd.NotSupported, "%s is Soft-RoCE, which drops a static rate; leave the rate at 0, or shape its interface with tc", d.name)
	}
	return nil
}

// capRate lowers the path's own rate to limit. It never raises it, since the
// subnet manager may have set it for a slower link on the way.
func capRate(route *verbs.AddressVector, limit nd.Rate) {
	wanted, isCapped := limit.Gbps()
	if own, isKnown := nd.Rate(route.Rate).Gbps(); isCapped && (!isKnown || wanted < own) {
		route.Rate = uint8(limit)
	}
}

// makeGlobal gives a route within the subnet a global route header, unless the
// connection manager has. That can be missing only on InfiniBand, whose first GID is the port's.
func makeGlobal(route *verbs.AddressVector, peer [16]byte) {
	if !route.Global {
		route.Global, route.PeerGID, route.GIDIndex, route.HopLimit = true, peer, 0, 1
	}
}

// hasLostSource reports whether the kernel has dropped the GID that the queue pair sends from. An
// entry that is in use is not filled again, so it stays empty even if the address is back.
func (qp *deviceQP) hasLostSource() bool {
	index, d := qp.source.Load(), qp.pair.device
	if index == nil {
		return false
	}
	gid, err := d.context.QueryGID(d.port, *index)
	return err == nil && gid == [16]byte{}
}

// logRoute tells what the device has made of the route, which need not be what it was given.
func (qp *deviceQP) logRoute() {
	d := qp.pair.device
	log := d.options.Log()
	if d.traits.iwarp || !log.Enabled(context.Background(), slog.LevelDebug) {
		return
	}
	attr, err := qp.route()
	if err != nil {
		log.Debug("route", "qp", qp.Number, "error", err)
		return
	}
	log.Debug("route", "qp", qp.Number, "mtu", attr.MTU.Bytes(), "rate", nd.Rate(attr.Route.Rate), "grh", attr.Route.Global,
		"gid_index", attr.Route.GIDIndex, "peer_lid", attr.Route.PeerLID, "service_level", attr.Route.ServiceLevel, "pkey_index", attr.PKeyIndex,
		"traffic_class", attr.Route.TrafficClass, "ack_timeout", ackTimeoutUnit<<attr.ACKTimeout, "retry_count", attr.Retries, "rnr_timer", rnrDelay(attr.RNRTimer))
}

func (qp *deviceQP) route() (*verbs.QPAttr, error) {
	qp.modifying.Lock()
	defer qp.modifying.Unlock()
	return qp.Query(verbs.QPMaskRoute | verbs.QPMaskMTU | verbs.QPMaskPKey | verbs.QPMaskACKTimeout | verbs.QPMaskRetries | verbs.QPMaskRNRTimer)
}
