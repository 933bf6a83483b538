// Package transfer moves memory between processes, from any goroutine, over every
// network card that they have, and with deadlines that are safe.
//
// An [Engine] exposes memory as named segments. A [Peer] is another engine, which opens
// them and then Reads and Writes blocks of them. Both sides may expose, open and send
// messages, whichever has dialled. Calls block, and any number of goroutines may make them.
// Buffers are any memory of the caller's.
//
// # Promises
//
//  1. When a call returns, for whatever reason, its buffers are never read or written again.
//  2. When Write returns nil, the bytes are in the peer's memory. So a Send can announce them.
//  3. A call whose context ends returns that error within 100 ms, even if the peer is stopped
//     or the link is silent. Other calls carry on.
//  4. A Write that failed may have landed in part. Once a later call from this engine to that one
//     succeeds, no more of it can arrive. Of the engines to which it has no Peer any more,
//     an engine remembers the last 1,024 for this.
//  5. When [Segment.Close] returns, no peer touches the memory. Its Remotes fail with [ErrStale].
//  6. After a peer restarts, its old Remotes are [ErrStale]. On the side that has dialled,
//     Open works again without a new Dial.
//  7. Messages arrive once and in order. A receiver that falls behind slows its senders.
//  8. A block out of bounds, or a Write to a read-only segment, is refused before anything moves.
//     Nothing that a peer sends reaches memory that was not exposed.
//
// # Rails
//
// A rail is a path to one of the peer's addresses. [Engine.Dial] needs one address, and learns
// the others. A large call uses all rails, each by its speed. The engine
// stops using a rail within 2 seconds after it fails or goes silent, and no call fails for that.
// It uses the rail again within 5 seconds after it has recovered.
//
// Only the side that has dialled reconnects. On the other side, a Peer is closed for good when its
// dialler closes it, or has had no rail for the OutageLimit. If the dialler comes back after that,
// or restarts, its messages come from a new Peer.
//
// Whoever can reach a listener can open every segment. Nothing is encrypted or authenticated.
package transfer

// How it works
//
// An engine has a random ID. A Peer has a session with one engine, which numbers their messages,
// and a link on each rail that is up. A link is two queue pairs. The control connection
// carries frames (control.go). The data connection carries only Reads and Writes (batch.go), so
// callers can poll it themselves, and messages do not queue behind bulk.
// Only the side that has dialled makes links.
//
// A link:
//
//	handshake ──▶ up ──fail──▶ failed ──▶ flushed ──▶ sealed
//
// A link fails on an error of either connection, on silence, when a call's context ends while
// its requests are stuck, or because the peer asks for a fence. A failed link gets no more work,
// and its results are ignored. Once it is flushed, the device has let go of the callers' buffers, and
// its batches go back to their calls. Once it is sealed, the peer's requests cannot land here.
// The dialler then makes a new link.
//
// A Read or Write:
//
//	        ┌────── its link fails ───────┐
//	        ▼                             │
//	──▶ queued ──a link has room──▶ batches in flight ──all confirmed──▶ finished
//
// A call finishes only with no batch in flight, also if it has failed (promise 1). If its context
// ends, its batches get a moment to drain, and then their links are failed (promise 3). Only a batch that
// is staged, which means copied through the link's own memory, can be left behind instead. A batch of
// Writes ends with a Read, whose answer shows that they have landed (promise 2).
//
// Fences (fence.go). Writes on a failed link may still be on their way. So this side asks the peer,
// over another link, to seal its end of the failed one. That request is a fence, and no call to that
// engine starts until it is answered (promise 4). Calls also wait for a staged Write that was left behind.
//
// Grants (segment.go). A token is used only on the link that it was granted on. Before a segment is
// deregistered, each such link either gives the token up or is sealed. So no stale token
// is ever used, although a device may issue the same one again (promises 5 and 6).
//
// Sessions (dial.go). The listening side forgets a session when either side closes the Peer, or after
// an outage. The dialler begins a new one if no link is up, and the engine at one of its rails
// does not know the session. If the engine's ID has changed by then, the peer has restarted.
//
// Messages (message.go) go over the oldest link, and are kept until the peer acknowledges them. If
// that link fails, they are sent again, and the receiver ignores what it has (promise 7).
//
// Locks, in their order: Segment.mu; Peer.mu, which guards the peer's rails, links and calls;
// Engine.mu or inbox.mu. Nothing waits for a peer or registers memory under Peer.mu.
