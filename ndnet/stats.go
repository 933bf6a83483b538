package ndnet

import "sync/atomic"

// Stats describes all ndnet connections of this process. Those that use plain TCP
// count only in the fields that say so.
type Stats struct {
	_ [0]func() // not comparable, so that it can gain any field

	// Connections is how many are open, waiting for Accept, still closing, or briefly kept for the next dial.
	Connections int64
	// Closing is how many of them are finishing in the background after their Close.
	Closing int64
	// RegisteredBytes is the size of their pools of buffers. On a card it counts
	// against the locked-memory limit.
	RegisteredBytes int64

	// The rest only grow.

	// Established counts the connections that were made, by dialing or listening.
	Established uint64
	// DialedTCP counts the dials that took plain TCP, and AcceptedTCP the
	// plain TCP clients that listeners took.
	DialedTCP, AcceptedTCP uint64
	// CreditStalls counts the times that a Write waited for the peer's process to
	// take earlier messages. Any fast stream has some.
	CreditStalls uint64
	// WindowStalls counts the times that a Write waited for the peer's program to Read. On
	// shm and iwarp, which need no credits, every wait of a Write counts here.
	WindowStalls uint64
	// BufferShortages counts the times that a connection made do with a smaller or
	// unregistered buffer, because of MaxPoolBytes or the locked-memory limit.
	BufferShortages uint64
	// LossyCloses counts the closed connections that ended before the bytes of their last
	// Write had left, as can happen after that Write has failed.
	LossyCloses uint64
}

var counters struct {
	connections, closing, registeredBytes                    atomic.Int64
	established, dialedTCP, acceptedTCP                      atomic.Uint64
	creditStalls, windowStalls, bufferShortages, lossyCloses atomic.Uint64
}

// ReadStats returns the present figures. It takes no lock, so they may be of
// slightly different moments.
func ReadStats() Stats {
	return Stats{
		Connections:     counters.connections.Load(),
		Closing:         counters.closing.Load(),
		RegisteredBytes: counters.registeredBytes.Load(),
		Established:     counters.established.Load(),
		DialedTCP:       counters.dialedTCP.Load(),
		AcceptedTCP:     counters.acceptedTCP.Load(),
		CreditStalls:    counters.creditStalls.Load(),
		WindowStalls:    counters.windowStalls.Load(),
		BufferShortages: counters.bufferShortages.Load(),
		LossyCloses:     counters.lossyCloses.Load(),
	}
}
