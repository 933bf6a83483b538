//go:build linux

package verbs

import (
	"errors"
	"reflect"

	"golang.org/x/sys/unix"
)

// Name returns the kernel's name for the device.
func (d *Device) Name() string { return unix.ByteSliceToString(d.name[:]) }

// Open returns a new context, with events of its own.
func (d *Device) Open() (*Context, error) { return create[Context](ibv.openDevice, d) }

// Destroy closes the context.
func (c *Context) Destroy() error { return ibv.closeDevice.try(c) }

// Query returns the device's attributes.
func (c *Context) Query() (*DeviceAttr, error) {
	attr := new(DeviceAttr)
	if e := c.extended(); e != nil && e.queryDevice != 0 && e.queryDevice.try(c, nil, attr, attr.size()) == nil {
		return attr, nil
	}
	*attr = DeviceAttr{}
	return attr, ibv.queryDevice.try(c, attr) // fills the first part
}

// QueryPort returns a port's attributes.
func (c *Context) QueryPort(port uint8) (*PortAttr, error) {
	attr := new(PortAttr)
	return attr, ibv.queryPort.try(c, port, attr)
}

// QueryGID returns an entry of a port's GID table, which is zero if it is empty.
func (c *Context) QueryGID(port, index uint8) ([16]byte, error) {
	gid := make([]byte, 16)
	err := ibv.queryGID.try(c, port, index, gid)
	return [16]byte(gid), err
}

// GIDs returns the entries in use of a port's GID table.
func (c *Context) GIDs(port uint8) (gids [][16]byte, _ error) {
	if ibv.queryGIDTable == 0 {
		return nil, errors.ErrUnsupported
	}
	entries := make([]gidEntry, 1024) // for all ports; with more in use, the call fails
	count, _ := ibv.queryGIDTable.call(c, entries, len(entries), 0, reflect.TypeFor[gidEntry]().Size())
	if int(count) < 0 {
		return nil, errnoOf(int32(count))
	}
	for _, entry := range entries[:count] {
		if entry.port == uint32(port) {
			gids = append(gids, entry.gid)
		}
	}
	return gids, nil
}

// NextEvent takes an event, if EventFD does not block. The object that it names
// cannot be destroyed before Ack.
func (c *Context) NextEvent() (*Event, error) {
	event := new(Event)
	return event, ibv.getAsyncEvent.try(c, event)
}

// Ack lets go of the event's object.
func (e *Event) Ack() { _, _ = ibv.ackAsyncEvent.call(e) }

// CreatePD makes a protection domain.
func (c *Context) CreatePD() (*PD, error) { return create[PD](ibv.allocPD, c) }

// Destroy frees the domain.
func (pd *PD) Destroy() error { return ibv.deallocPD.try(pd) }

// Register makes a region of a buffer, which the caller has pinned.
func (pd *PD) Register(buffer []byte, access Access) (*MR, error) {
	// This one drops AccessRelaxedOrdering if the kernel is too old for it.
	if access&AccessRelaxedOrdering != 0 && ibv.regMRWithOptions != 0 {
		return create[MR](ibv.regMRWithOptions, pd, Address(buffer), len(buffer), Address(buffer), access)
	}
	return create[MR](ibv.regMR, pd, Address(buffer), len(buffer), access&^AccessRelaxedOrdering)
}

// Destroy deregisters the region.
func (mr *MR) Destroy() error { return ibv.deregMR.try(mr) }

// CreateWindow makes a window of type 2.
func (pd *PD) CreateWindow() (*MW, error) {
	if pd.context.allocMW == 0 {
		return nil, unix.EOPNOTSUPP
	}
	return create[MW](pd.context.allocMW, pd, windowType2)
}

// Destroy frees the window, bound or not.
func (mw *MW) Destroy() error { return mw.context.deallocMW.try(mw) }

// NextKey returns the key that follows a window's: only the low byte is ours.
func NextKey(key uint32) uint32 { return key&^0xff | (key+1)&0xff }

// CreateCompletionChannel makes a channel for a CQ's events.
func (c *Context) CreateCompletionChannel() (*CompletionChannel, error) {
	return create[CompletionChannel](ibv.createChannel, c)
}

// Destroy closes the channel's descriptor, even if its CQ could not be
// destroyed, as happens once the device is gone.
func (ch *CompletionChannel) Destroy() error {
	if ibv.destroyChannel.try(ch) != nil {
		return unix.Close(int(ch.FD))
	}
	return nil
}

// CreateCQ makes a completion queue. The channel may be nil.
func (c *Context) CreateCQ(capacity int, channel *CompletionChannel, vector int) (*CQ, error) {
	return create[CQ](ibv.createCQ, c, capacity, nil, channel, vector)
}

// Resize changes the capacity.
func (cq *CQ) Resize(capacity int) error { return ibv.resizeCQ.try(cq, capacity) }

// Destroy frees the queue. It blocks until all of its events are acknowledged.
func (cq *CQ) Destroy() error { return ibv.destroyCQ.try(cq) }

// CreateSRQ makes a shared receive queue, and returns its real depth.
func (pd *PD) CreateSRQ(depth, maxSGE int) (*SRQ, int, error) {
	init := &srqInitAttr{attr: srqAttr{depth: uint32(depth), maxSGE: uint32(maxSGE)}}
	srq, err := create[SRQ](ibv.createSRQ, pd, init)
	return srq, max(depth, int(init.attr.depth)), err
}

// Resize changes the depth.
func (s *SRQ) Resize(depth int) error {
	return ibv.modifySRQ.try(s, &srqAttr{depth: uint32(depth)}, srqMaskDepth)
}

// Arm asks for one EventSRQLimit, when fewer than limit Receives are left.
func (s *SRQ) Arm(limit int) error {
	return ibv.modifySRQ.try(s, &srqAttr{limit: uint32(limit)}, srqMaskLimit)
}

// Destroy frees the queue.
func (s *SRQ) Destroy() error { return ibv.destroySRQ.try(s) }

// CreateQP makes a reliably connected queue pair that signals selectively.
// It returns the size that the device granted. The SRQ may be nil.
func (pd *PD) CreateQP(sendCQ, receiveCQ *CQ, srq *SRQ, size QPSize) (*QP, QPSize, error) {
	init := &qpInitAttr{sendCQ: sendCQ, receiveCQ: receiveCQ, srq: srq, size: size, kind: qpReliable}
	qp, err := create[QP](ibv.createQP, pd, init)
	return qp, init.size, err
}

// Modify sets the attributes that mask names.
func (qp *QP) Modify(attr *QPAttr, mask QPMask) error { return ibv.modifyQP.try(qp, attr, mask) }

// Query asks the device for the attributes that mask names.
func (qp *QP) Query(mask QPMask) (*QPAttr, error) {
	attr := new(QPAttr)
	return attr, ibv.queryQP.try(qp, attr, mask, new(qpInitAttr))
}

// WritesInOrder reports whether the device promises to place a Write's bytes in order.
func (qp *QP) WritesInOrder() bool {
	if ibv.dataInOrder == 0 {
		return false
	}
	result, _ := ibv.dataInOrder.call(qp, OpWrite, 0)
	return int32(result) == 1
}

// Destroy frees the queue pair.
func (qp *QP) Destroy() error { return ibv.destroyQP.try(qp) }

// String returns libibverbs' words for the status.
func (s Status) String() string {
	text, _ := ibv.statusText.call(s)
	return unix.BytePtrToString(pointerTo[byte](text))
}
