package shm

import (
	"errors"
	"net"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/netif"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/epoll"
	"github.com/netdirect-go/netdirect/wv/internal/soft"
)

// A link is the part of a soft.Link that is the same in every version: the socket,
// wake-ups, loans and the end. A ringLink or a slotLink adds the way of the data.
type link struct {
	pair       *soft.QueuePair
	mine, peer *side
	fence      atomic.Uint32
	isPolled   bool

	// What has arrived: whole Sends and Writes in version 1, Reads, and whole responses.
	messages, reads, responses uint32

	recalling sync.WaitGroup // the loans, after the end
	lender
	borrower

	mapping    mapping
	fd         int
	watch      epoll.Watch
	hungUp     bool // the peer has ended the connection
	handshake  soft.Handshake
	passive    bool
	rejectData []byte
}

// newLink returns the link for the mapping's version, and its common part. It takes over conn.
func newLink(d *device, pair *soft.QueuePair, conn net.Conn, shared mapping, r role) (whole soft.Link, l *link, err error) {
	if shared.version == 1 {
		whole, l = newSlotLink((*slotArea)(shared.start), r)
	} else {
		whole, l = newRingLink((*area)(shared.start), r)
	}
	l.pair, l.mapping, l.handshake, l.passive = pair, shared, soft.NewHandshake(), r == acceptorRole
	if l.fd, err = netif.Adopt(conn); err != nil {
		return nil, nil, err
	}
	readSocket := l.readSocket
	if l.watch, err = d.poller.Watch(l.fd, func() { pair.Serve(readSocket) }); err != nil {
		_ = unix.Close(l.fd)
		return nil, nil, err
	}
	l.watch.Arm(epoll.Readable) // also while polled, when only loans and the end arrive
	return whole, l, nil
}

func (l *link) readSocket() {
	l.watch.Fired()
	var buffer [maxPacket]byte
	p, err := receivePacket(l.fd, &buffer)
	switch {
	case errors.Is(err, unix.EAGAIN):
	case err != nil:
		l.hungUp = true
		return
	case packetType(p.data[0]) == packetReady && l.passive:
		l.handshake.Establish()
	case packetType(p.data[0]) == packetLoan && l.mapping.version > 1:
		l.borrow(p.data, p.file)
	case packetType(p.data[0]) == packetReject:
		rejection, _ := parseHello(p.data)
		l.rejectData = rejection.terms.PrivateData
	}
	p.closeFile()
	l.watch.Arm(epoll.Readable)
}

// noteRequest comes before a request is acted on. One may overtake packetReady, and shows
// that the peer has completed, even if it then ends the connection.
func (l *link) noteRequest() {
	if l.passive {
		l.handshake.Establish()
	}
}

// sleepFor asks the peer for a wake-up, after which the caller must look for the
// news once more. Each side publishes and then looks at the other's word, so at
// least one of them sees that there is work.
func (l *link) sleepFor(awaited news) {
	l.isPolled = false
	if news(l.mine.asleep.Load()) != awaited {
		l.mine.asleep.Store(uint32(awaited))
	}
}

// Wake implements soft.Link.
func (l *link) Wake() {
	l.isPolled = true
	l.mine.asleep.Store(0)
}

// announce wakes the peer if it sleeps for news that this side has published.
func (l *link) announce(published news) {
	if l.peerSleepsFor(published) {
		l.wakePeer()
	}
}

func (l *link) peerSleepsFor(published news) bool {
	l.fence.Add(1) // between the publishing and the look
	return news(l.peer.asleep.Load())&published != 0
}

var wakePacket = []byte{byte(packetWake)}

func (l *link) wakePeer() {
	if l.peer.asleep.Swap(0) != 0 {
		_ = sendPacket(l.fd, wakePacket, -1) // a full socket wakes it too
	}
}

func (l *link) malformed(format string, args ...any) { l.pair.Refuse(soft.Malformed, format, args...) }

// noticeFarewell is for a Transmit that finds the peer's farewell.
func (l *link) noticeFarewell() {
	if l.handshake.Established() { // otherwise its last packets matter
		l.hungUp = true
		l.pair.Again()
	}
}

// peerEnded ends the connection, after all that the peer left has been taken, its
// acknowledgements included.
func (l *link) peerEnded(f farewell) {
	var culprit *wv.Request
	if f&ofReadFlag != 0 {
		culprit = l.pair.OutstandingRead(f.number() - (l.responses + 1))
	} else if f.refusal() != soft.LocalFault {
		culprit = l.pair.InTransit()
	}
	switch {
	case f == 0:
		l.pair.Lost(fault.New(nd.ConnectionAborted, "the peer's process ended without a Disconnect"))
	case f.refusal() == soft.Accepted:
		l.pair.Disconnected()
	default:
		l.pair.Refused(f.refusal(), culprit, "")
	}
}

// end is the common part of soft.Link's End.
func (l *link) end(end soft.End) {
	l.handshake.Abort(l.pair)
	f := endedFlag | farewell(end.Refusal)<<refusalShift
	if end.Read != nil {
		f |= ofReadFlag | farewell(end.Read.Number)
	} else {
		f |= farewell(l.messages)
	}
	loans := l.withdrawLoans()
	l.returnBorrowed()
	l.mine.farewell.Store(uint64(f))
	l.watch.Remove()
	if len(loans) == 0 {
		l.release()
		return
	}
	_ = unix.Shutdown(l.fd, unix.SHUT_WR) // the other half still tells if the peer dies
	l.recalling.Go(func() {
		for _, loan := range loans {
			loan.Block.Recall(loan)
		}
		l.release()
	})
}

func (l *link) release() {
	_ = unix.Shutdown(l.fd, unix.SHUT_RDWR) // a child between fork and exec has the socket too
	_ = unix.Close(l.fd)
	l.mapping.vacate()
}

// AwaitRecall implements soft.LendingLink.
func (l *link) AwaitRecall() { l.recalling.Wait() }
