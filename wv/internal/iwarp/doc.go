package iwarp

// The protocol, where the RFCs leave a choice
//
// Revision. Connect asks for MPA revision 2. If the peer hangs up without a reply, it tries
// once more with revision 1. A listener answers in the revision of the request. Each read limit
// becomes the lower of the two sides'; revision 1 cannot carry them. Private data of up to 512
// bytes is received, the read limits included.
//
// Departures from RFC 5044. The RFC demands that a sender can insert markers. This side cannot,
// so it rejects a request that demands them, and a reply that does is ConnectionRefused. The RFC
// also demands a CRC unless an administrator turns it off. This side does not ask for one on
// loopback, where no frame crosses a wire. A CRC is used if either side asks.
//
// Who sends first. Connect offers peer-to-peer mode. CompleteConnect then sends a ready signal,
// which is an empty Write or Read as the peer chooses, and Accept waits for it. That Read is
// allowed even at a read limit of 0, because Chelsio's cards demand it, and it never counts
// against the limit. If the initiator lacks the mode, Accept returns at once, and this side
// holds its first message until one has arrived.
//
// Repeats of the ready signal. While nothing has arrived, an empty Write follows the signal
// after 10 ms, 100 ms and 1 s, because siw can overlook the first frames. A repeat never splits a
// message, and never comes between a Write and its immediate data. Provider ibv does the same on
// an iWARP device.
//
// Port mapper. If a host refuses the connection, Connect asks its port mapper (UDP 3935) where a
// card has moved the listener, and dials that port of the same address. A host that drops the
// query delays the refusal by 100 ms. Listeners do not answer port mappers. Chelsio's reply and
// the port mapper are scripted in the tests from their source, and have not met the real ones.
//
// Slow clients. A listener holds up to 256 clients that have not yet sent their request. Beyond
// that it rejects the oldest, once that has had 250 ms. A client of this SDK then tries again.
//
// Atomics. A request travels on queue 1, and is numbered together with the Reads. Its masks cover
// the whole word. The response comes on queue 3. All numbers are big-endian. A peer's atomic may
// have any masks, and is carried out as it arrives, on the word in this host's byte order.
//
// Immediate data. WriteWithImmediate is a Write, even an empty one, and then an Immediate Data
// message on queue 0. The first 4 of its 8 bytes are the value, big-endian. The rest are sent as
// 0, and ignored on arrival. BytesTransferred is the length of the last Write since the previous
// Immediate Data. RFC 7306 has no negotiation, so a peer without it ends the connection. The
// Write may have landed and succeeded by then.
//
// Checks. Each segment of a Write, and each Read or atomic, is checked for its token, rights and
// bounds. An empty access needs no token. A read response may land only in the oldest outstanding
// Read. A Send may invalidate only a window of its own connection. A violation ends the
// connection with a Terminate, whose layer, type and code appear in the peer's QueuePair.Err.
//
// A Send without a Receive. The peer's later requests wait behind it. If one of this side's Reads
// is outstanding, up to 4 MiB of them are set aside, so that the response can pass. The response
// then also passes Writes that have succeeded at the peer. Holding it back would deadlock a
// program that reads before it posts the Receive. On a shared receive queue the wait has no
// limit, except for 5 s once the sender has left.
//
// Silence. An outage ends no connection if it lasts up to nine tenths of the keep-alive, and at
// least a second less than it. A dead peer shows about a fifth after the limit. With data in
// flight, TCP itself gives up after about 15 minutes. A killed peer is ConnectionAborted, or
// ConnectionDisconnected if its socket closed between two frames with nothing unread.
//
// Faults of siw in Linux 6.12
//
//   - It can overlook frames that directly follow its reply, until more arrive.
//   - Its kernel hits a BUG in iwcm.c if a connection that it accepts in peer-to-peer mode ends
//     before it has taken the ready signal. That happens if it refuses a request that it reads
//     together with the signal.
//   - It never asks for peer-to-peer mode.
//   - Its Terminate has the layer, the type and the flags in the wrong bits. Both layouts are read.
//   - While it is sending, it refuses a request by closing the connection, without a Terminate.
//   - While it is sending, it answers an empty Read with its last message.
