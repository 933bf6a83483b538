//go:build linux

package ibv

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/verbs"
)

// probe finds the device's real abilities by creating objects. The attributes come from the
// kernel, and the vendor's library may support less than they say.
func (d *device) probe(info *nd.AdapterInfo, depths bool) error {
	cq, err := d.context.CreateCQ(1, nil, 0)
	if err != nil {
		return d.cannot("create a completion queue", err)
	}
	defer cq.Destroy() //nolint:errcheck // else it goes with the context
	if !d.traits.resizeCorrupts && isPossible(cq.Resize(int(cq.Capacity)+1)) {
		info.AdapterFlags |= nd.AdapterCQResize
	}
	if info.MaxSharedReceiveQueueDepth > 0 && !d.canShareReceives() {
		info.MaxSharedReceiveQueueDepth = 0
	}
	if err := d.probeSizes(cq, info, depths); err != nil {
		return d.cannot("create a queue pair", err)
	}
	if d.placesInOrder(cq) {
		info.AdapterFlags |= nd.AdapterInOrderDMA
	}
	return nil
}

// isShortage reports whether a call failed for want of memory, locked or other,
// which says nothing of the card. EPERM comes of a limit of 0.
func isShortage(err error) bool { return errors.Is(err, unix.ENOMEM) || errors.Is(err, unix.EPERM) }

// isPossible reports whether a call worked, or would have with more memory.
func isPossible(err error) bool { return err == nil || isShortage(err) }

func (d *device) canCreateWindows() bool {
	mw, err := d.pd.CreateWindow()
	if err == nil {
		_ = mw.Destroy() // else it goes with the context
	}
	return isPossible(err)
}

func (d *device) canShareReceives() bool {
	srq, _, err := d.pd.CreateSRQ(1, 1)
	if err == nil {
		_ = srq.Destroy() // else it goes with the context
	}
	return !errors.Is(err, errors.ErrUnsupported)
}

// placesInOrder reports whether the last byte of a Write lands last. A library
// tells that only of a queue pair that is ready to send, and so never on iWARP.
func (d *device) placesInOrder(cq *verbs.CQ) bool {
	if chosen := d.options.InOrderDMA; chosen != nil {
		return *chosen
	}
	if d.traits.iwarp {
		return false
	}
	qp, _, err := d.pd.CreateQP(cq, cq, nil, smallestSize)
	if err == nil {
		defer qp.Destroy() //nolint:errcheck // else it goes with the context
		err = d.aimAtItself(qp)
	}
	if err != nil {
		d.options.Log().Debug("cannot ask whether data is placed in order", "device", d.name, "error", err)
		return false
	}
	return qp.WritesInOrder()
}
