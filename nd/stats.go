package nd

import (
	"fmt"
	"net/netip"
	"time"
)

// QueuePairStats describes a queue pair at one moment.
type QueuePairStats struct {
	_ [0]func() // not comparable, so that it can gain any field

	// ID tells the queue pairs of a process apart. They count from 1, in the order of creation.
	ID uint64
	// Owner is the package of the SDK that runs the queue pair, such as "ndnet", and Label
	// is that package's name for it. Both are empty if the program runs it.
	Owner, Label string
	// Number is the device's queue pair number, which `rdma resource show qp` calls lqpn.
	// It is 0 on every provider but ibv, and after Close.
	Number uint32

	State QueuePairState
	Err   error // why the connection ended, as from QueuePair.Err
	// Local and Peer are zero until they are known. They outlast the connection.
	Local, Peer netip.AddrPort
	// The read limits that the two ends agreed on.
	InboundReadLimit, OutboundReadLimit int

	Initiator, Receive QueueStats

	// Oldest is the type of the oldest outstanding initiator request. It is
	// RequestTypeNone if there is none.
	Oldest RequestType
	// WaitsFor says what holds up the connection's work. A busy connection waits all
	// the time, so this points to a fault only if Stalled grows.
	WaitsFor Waits
	// Stalled is how long the oldest initiator request has made no progress, or how long a
	// message of the peer's has waited for a Receive if that is longer. A device shows
	// progress only when a request finishes, and a software provider with every part of it.
	//
	// The data path reads no clock, so the time counts from when the SDK noticed the last
	// progress, which is within about a second. Progress that interrupts a stall is noticed
	// only by the next post or Stats, so the time can then be too short.
	Stalled time.Duration
	// ReceiveIdle is how long Receives have been outstanding without one finishing. It is
	// measured like Stalled, and grows on any connection whose peer has nothing to send.
	ReceiveIdle time.Duration

	// LateReceives counts the peer's messages that found no Receive when they arrived.
	LateReceives uint64
	// SeesLateReceives is false on a device, which handles such messages by itself.
	// LateReceives then stays 0, and WaitsFor never has WaitsForReceive.
	SeesLateReceives bool
}

// QueueStats describes the initiator queue or the receive queue of a queue pair. The
// queue is full when Outstanding and Results add up to Depth, or sooner if silent
// requests lie between the results.
type QueueStats struct {
	// Shared says that this is a shared receive queue. Only Finished is then the queue
	// pair's own, and the other figures are those of all its queue pairs together.
	Shared bool
	Depth  int
	// Outstanding counts the requests that are posted and have not finished. A silent
	// request may count until the result of a later one arrives.
	Outstanding int
	// Results counts the results that the program has yet to take.
	Results int

	// Finished counts all requests that have succeeded, failed or been canceled so far.
	Finished uint64
	// Full counts the posts that found the queue full, and so were NoMoreEntries.
	Full uint64
}

// A QueuePairState says how far a queue pair's connection has come.
type QueuePairState uint8

// The states of a queue pair.
const (
	StateUnconnected QueuePairState = iota
	StateConnecting                 // from Connect or Accept until the connection is established
	StateConnected
	StateEnding // the connection is over, and some requests may still lack their results
	StateEnded
)

// String returns a word such as "connected".
func (s QueuePairState) String() string {
	names := [...]string{"unconnected", "connecting", "connected", "ending", "ended"}
	if int(s) < len(names) {
		return names[s]
	}
	return fmt.Sprintf("QueuePairState(%d)", uint8(s))
}

// Waits is a set of things that a connection's work waits for.
type Waits uint32

// The things to wait for.
const (
	// WaitsForPeer means that the peer has yet to take or answer a request.
	WaitsForPeer Waits = 1 << iota
	// WaitsForRoom means that the socket of iwarp or the ring of shm is full. On a device,
	// it means that too many silent requests of the completion queue are under way.
	WaitsForRoom
	// WaitsForReadLimit means that a Read or atomic cannot start, because as many are
	// under way as the outbound read limit allows.
	WaitsForReadLimit
	// WaitsForFence means that a request with OpReadFence is behind unfinished Reads or atomics.
	WaitsForFence
	// WaitsForReceive means that a message of the peer's waits for this program to post a Receive.
	WaitsForReceive
	// WaitsForPoll means that a queue is full until this program takes its results.
	WaitsForPoll
	// WaitsForRelease means that this program has not released a chain of requests with OpDefer.
	WaitsForRelease
	// WaitsForConnection means that requests are held until Accept or CompleteConnect has finished.
	WaitsForConnection
)

// String lists the members by name, such as "peer|read-limit". It is "nothing" for the empty set.
func (w Waits) String() string {
	if w == 0 {
		return "nothing"
	}
	return flagString(w, []flagName[Waits]{
		{WaitsForPeer, "peer"},
		{WaitsForRoom, "room"},
		{WaitsForReadLimit, "read-limit"},
		{WaitsForFence, "fence"},
		{WaitsForReceive, "receive"},
		{WaitsForPoll, "poll"},
		{WaitsForRelease, "release"},
		{WaitsForConnection, "connection"},
	})
}
