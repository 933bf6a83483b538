package wv

import (
	"time"

	"github.com/netdirect-go/netdirect/nd"
)

// An Inspector is the part of a Device that explains it. None of it is on the
// data path, and no lock is held.
type Inspector interface {
	// DeviceInfo returns what Info has no field for. It never changes.
	DeviceInfo() nd.DeviceInfo
	// Port returns the port's present attributes, or nd.NotSupported.
	Port() (nd.PortInfo, error)
	// Counters returns a new map of the present totals.
	Counters() (nd.Counters, error)
	// CanCapRate returns nil if connections obey the Rate of their terms, and
	// otherwise why not, as nd.NotSupported.
	CanCapRate() error
}

// A QueuePairInspector is the part of a QueuePair that explains it. None of it is on the
// data path, and none of it sends anything to the peer that would not have gone anyway.
type QueuePairInspector interface {
	// Refresh takes the completions that wait in the device for a poll. No lock is held.
	// It may run beside or after Close.
	Refresh()
	// Status may be called in any state, also after Close. The lock is held.
	Status() QueuePairStatus
}

// A QueuePairStatus is what the cursors of a queue pair's work queues do not show.
type QueuePairStatus struct {
	Number uint32 // the device's own, or 0

	// LacksRoom says that something cannot be sent until the link or the device has room.
	LacksRoom bool
	// OwesNothing says that the outstanding initiator requests are all silent, and that
	// they may stay outstanding for ever although they have succeeded.
	OwesNothing bool
	// Sent changes when a part of a Send or Write moves on, and Fetched when a part of the
	// oldest Read arrives. A provider that sees only whole requests leaves them 0.
	Sent, Fetched uint64

	// The rest is for a provider that sees the peer's messages wait for Receives.
	SeesLateReceives bool
	LateReceives     uint64
	LacksReceive     bool
	LacksReceiveFor  time.Duration
}
