package shm

import (
	"errors"
	"net"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/netif"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/epoll"
	"github.com/netdirect-go/netdirect/wv/internal/soft"
)

const (
	connectorRole = 0
	acceptorRole  = 1

	// Each look at the peer's consumed takes its cache line away, and slows its
	// next message down. Often a reply brings the acknowledgement sooner anyway.
	pollsPerAckLook           = 4
	pollsPerAckLookIfReplying = 64
)

// A link is a soft.Link over one area.
type link struct {
	pair       *soft.QueuePair
	mine, peer *side
	rx         receiver
	tx         transmitter

	answer     answer
	awaitedAck atomic.Uint64 // 1 + the last acknowledgement, while more are awaited
	ackLookIn  cpu.Hint      // polls until the next look at it

	recalling sync.WaitGroup // the loans, after the end
	lender
	borrower

	area       *area
	fd         int
	watch      epoll.Watch
	hungUp     bool        // the peer's socket is closed
	peerGone   atomic.Bool // the same, for loans
	handshake  soft.Handshake
	passive    bool
	rejectData []byte
}

func newLink(d *device, pair *soft.QueuePair, conn net.Conn, shared *area, role int) (_ *link, err error) {
	l := &link{
		pair: pair, area: shared, handshake: soft.NewHandshake(), passive: role == acceptorRole,
		mine: &shared.sides[role], peer: &shared.sides[1-role],
		tx: transmitter{ring: &shared.rings[role], bulk: &shared.bulks[role]},
		rx: receiver{ring: &shared.rings[1-role], shortcut: &shared.sides[1-role].shortcut, bulk: &shared.bulks[1-role]},
	}
	l.tx.onIdle = l.trimBulk
	if l.fd, err = netif.Adopt(conn); err != nil {
		return nil, err
	}
	readSocket := l.readSocket
	if l.watch, err = d.poller.Watch(l.fd, func() { pair.Serve(readSocket) }); err != nil {
		_ = unix.Close(l.fd)
		return nil, err
	}
	l.watch.Arm(epoll.Readable) // also while hot, when only loans and the end arrive
	return l, nil
}

func (l *link) readSocket() {
	l.watch.Fired()
	var buffer [maxPacket]byte
	p, err := receivePacket(l.fd, &buffer)
	switch {
	case errors.Is(err, unix.EAGAIN):
	case err != nil:
		l.hungUp = true
		l.peerGone.Store(true)
		return
	case packetType(p.data[0]) == packetReady && l.passive:
		l.handshake.Establish()
	case packetType(p.data[0]) == packetLoan:
		l.borrow(p.data, p.file)
	case packetType(p.data[0]) == packetReject:
		rejection, _ := parseHello(p.data)
		l.rejectData = rejection.terms.PrivateData
	}
	p.closeFile()
	l.watch.Arm(epoll.Readable)
}

// Ready implements soft.Link.
func (l *link) Ready() bool {
	if l.answer.isDue() {
		return true
	}
	if consumed := l.mine.consumed.Load(); l.rx.shortcut.follows(consumed) || l.rx.ring[consumed%slotCount].load().follows(consumed) {
		return true
	}
	awaited := l.awaitedAck.Load()
	if awaited == 0 || l.ackLookIn.Add(-1) > 0 {
		return false
	}
	l.ackLookIn.Store(pollsPerAckLook)
	return l.peer.consumed.Load() >= awaited
}

// Sleep implements soft.Link. Each side publishes and then looks at the other's
// word, so at least one of them sees that there is work.
func (l *link) Sleep() {
	var awaited news
	if !l.pair.Starved() {
		awaited |= newSlots
	}
	if l.awaitedAck.Load() != 0 {
		awaited |= newAcks
	}
	if news(l.mine.asleep.Load()) != awaited {
		l.mine.asleep.Store(uint32(awaited))
	}
	if s, _ := l.rx.next(); awaited&newSlots != 0 && s != nil ||
		awaited&newAcks != 0 && l.peer.consumed.Load() > l.tx.acked {
		l.pair.Again()
	}
}

// Wake implements soft.Link.
func (l *link) Wake() { l.mine.asleep.Store(0) }

var wakePacket = []byte{byte(packetWake)}

// tell wakes the peer if it sleeps for this news, which is published and fenced.
func (l *link) tell(what news) {
	if news(l.peer.asleep.Load())&what != 0 && l.peer.asleep.Swap(0) != 0 {
		_ = sendPacket(l.fd, wakePacket, -1) // a full socket wakes it too
	}
}

func (l *link) malformed(format string, args ...any) { l.pair.Refuse(soft.Malformed, format, args...) }

// peerEnded ends the connection, after all that the peer left has been taken.
func (l *link) peerEnded() {
	l.readAcks()
	l.completeAcked()
	f := farewell(l.peer.farewell.Load())
	if f != 0 && f&ofReadFlag == 0 {
		l.completeThrough(f.number()) // the start of a bundle, which no acknowledgement can name
	}
	switch refusal := f.refusal(); {
	case f == 0:
		l.pair.Lost(fault.New(nd.ConnectionAborted, "the peer's process ended without a Disconnect"))
	case refusal == soft.Accepted:
		l.pair.Disconnected()
	default:
		l.pair.Refused(refusal, l.culprit(f), "")
	}
}

func (l *link) culprit(f farewell) *wv.Request {
	switch {
	case f&ofReadFlag != 0:
		return l.pair.OutstandingRead(f.number() - (l.rx.responses + 1))
	case f.refusal() != soft.LocalFault && f.number() == l.tx.completed:
		return l.pair.InTransit()
	}
	return nil
}

// End implements soft.Link.
func (l *link) End(end soft.End) {
	if !end.ByPeer { // peerEnded has looked, and blamed by what it saw
		l.readAcks()
		l.completeAcked()
	}
	l.handshake.Abort(l.pair)
	l.tx.idle.Stop()
	f := endedFlag | farewell(end.Refusal)<<refusalShift
	if end.Read != nil {
		f |= ofReadFlag | farewell(end.Read.Number)
	} else {
		f |= farewell(l.rx.messages)
	}
	loans := l.withdrawLoans()
	l.returnBorrowed()
	l.mine.farewell.Store(uint64(f))
	l.watch.Remove()
	_ = unix.Shutdown(l.fd, unix.SHUT_RDWR) // a child between fork and exec has the socket too
	_ = unix.Close(l.fd)
	if len(loans) == 0 {
		l.area.vacate()
		return
	}
	l.recalling.Go(func() {
		for _, loan := range loans {
			loan.block.RecallLoan(loan)
		}
		l.area.vacate()
	})
}

// AwaitRest implements soft.RestlessLink.
func (l *link) AwaitRest() { l.recalling.Wait() }
