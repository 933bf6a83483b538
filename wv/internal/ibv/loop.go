//go:build linux

package ibv

import (
	"errors"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/sysfs"
	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/verbs"
)

// aimAtItself takes a new queue pair of InfiniBand or RoCE to where it is ready
// to send, with itself as its peer. That puts nothing on the wire.
func (d *device) aimAtItself(qp *verbs.QP) error {
	route, err := d.routeToItself()
	if err != nil {
		return err
	}
	attr := &verbs.QPAttr{Port: d.port, Route: route, MTU: verbs.MTU256, PeerNumber: qp.Number}
	for _, step := range []struct {
		state verbs.QPState
		mask  verbs.QPMask
	}{
		{verbs.QPInit, verbs.QPMaskAccess | verbs.QPMaskPKey | verbs.QPMaskPort},
		{verbs.QPReadyToReceive, verbs.QPMaskRoute | verbs.QPMaskMTU | verbs.QPMaskPeerNumber | verbs.QPMaskReceivePSN | verbs.QPMaskInboundReads | verbs.QPMaskRNRTimer},
		{verbs.QPReadyToSend, verbs.QPMaskSendPSN | verbs.QPMaskOutboundReads | verbs.QPMaskACKTimeout | verbs.QPMaskRetries | verbs.QPMaskRNRRetries},
	} {
		attr.State = step.state
		if err := qp.Modify(attr, verbs.QPMaskState|step.mask); err != nil {
			return err
		}
	}
	return nil
}

func (d *device) routeToItself() (verbs.AddressVector, error) {
	attr, err := d.context.QueryPort(d.port)
	if err != nil {
		return verbs.AddressVector{}, err
	}
	route := verbs.AddressVector{Port: d.port, PeerLID: attr.LID}
	if !d.traits.needsGRH {
		return route, nil
	}
	local, _ := d.anchor.Addresses()
	for gid := range sysfs.System.GIDTable(d.name, int(d.port)) {
		if gid.Type == nd.GIDInfiniBand || gid.Value.As16() == local.Addr().As16() {
			route.Global, route.HopLimit, route.GIDIndex, route.PeerGID = true, 1, uint8(gid.Index), gid.Value.As16()
			return route, nil
		}
	}
	return route, errors.New("the port has no GID for the adapter's address")
}
