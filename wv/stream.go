package wv

// TrailerSize is that of the Sends that end a stream. A link keeps room for two of them where it
// can, so that the end does not wait for a peer that is slow to read.
const TrailerSize = 8

// A StreamDevice is a Device whose link can hold messages, as a socket does, so that a byte
// stream needs neither credits nor buffers that lie posted.
type StreamDevice interface {
	// UseAsStream changes the rules of a queue pair that has no connection yet. The lock is held.
	//
	// A Send is done once it no longer depends on this process, within its post if there is room.
	// Requests with nd.OpInline may name any memory.
	//
	// If supply is not nil, a Send that finds no Receive calls it, under the lock. It posts one and
	// returns true, or else the Send waits for ResumeStream, without a time limit, and also after the
	// peer has gone. From then on isPeerGone is true, and the end follows the last message. The link
	// then keeps offering the Send, so supply must not refuse it for long.
	UseAsStream(pair QueuePair, supply func(isPeerGone bool) bool)
	// ResumeStream offers a waiting Send to supply again. No lock is held.
	ResumeStream(pair QueuePair)
}
