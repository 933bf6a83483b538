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

// A link is the soft.Link of one connection. This file has its socket, its start and its end.
type link struct {
	soft.Parts
	pair       *soft.QueuePair
	mine, peer *side
	readers    [2]reader
	writers    [2]writer

	passStart, passPause uint64 // positions in the peer's requests; see passGoesOn

	hasFetched  cpu.Flag // a Read or an atomic has gone through the ring
	isPolled    bool
	hasSent     bool     // a request has left since the last one arrived
	takesTurns  bool     // the last pass took one message, which followed one of ours
	lastHeader  header   // of that message
	awaitsReply cpu.Hint // lastHeader, once this side has answered it
	replyDelay  cpu.Hint // before the first look for a reply
	duePauses   cpu.Hint // before the next look, if the last pass ran out of records after a few
	idlePolls   cpu.Hint // since the last pass

	isLone         bool // nothing was under way when the present request began
	hasNewRequests bool // the present Transmit has put some in the ring
	budget         int  // what the present Transmit may still move
	fence          atomic.Uint32
	stores         storeChoice
	partial        struct { // the last request that took more than one record
		request uint64
		sent    int
	}

	fetches, answered uint32 // count the peer's Reads and atomics, and the answers to ours

	lender
	borrower
	recalling sync.WaitGroup // the loans, after the end
	trim      soft.Timer
	onTrim    func()

	device      *device
	source      wakeSource
	target      wakeTarget
	area        *area
	fd          int
	watch       epoll.Watch
	handshake   soft.Handshake
	awaitsReady bool // this side has accepted, and the peer has yet to complete
	hungUp      bool // the peer has ended the connection
	rejectData  []byte
}

// newLink takes over conn.
func newLink(d *device, pair *soft.QueuePair, conn net.Conn, shared *area, r role) (_ *link, err error) {
	l := &link{
		device: d, pair: pair, area: shared, mine: &shared.sides[r], peer: &shared.sides[1-r],
		handshake: soft.NewHandshake(), awaitsReady: r == acceptorRole, borrower: borrower{lastUsed: &noLoan},
	}
	for _, s := range [...]stream{requests, responses} {
		l.readers[s] = reader{ring: &shared.rings[1-r][s], stream: s}
		l.writers[s] = writer{ring: &shared.rings[r][s], stream: s}
	}
	l.onTrim = l.trimRings
	if l.fd, err = netif.Adopt(conn); err != nil {
		return nil, err
	}
	readSocket := l.readSocket
	if l.watch, err = d.poller.Watch(l.fd, func() { pair.Serve(readSocket) }); err != nil {
		_ = unix.Close(l.fd)
		return nil, err
	}
	l.watch.Arm(epoll.Readable) // also while polled, when only loans and the end arrive
	return l, nil
}

func (l *link) readSocket() {
	var buffer [maxPacket]byte
	p, err := receivePacket(l.fd, &buffer)
	switch {
	case errors.Is(err, unix.EAGAIN):
	case err != nil:
		l.hungUp = true
		l.watch.Disarm()
	case packetType(p.data[0]) == packetWake:
		l.noteWake(p.data)
	case packetType(p.data[0]) == packetDoorbell:
		l.takeDoorbell(p.data, p.file)
	case packetType(p.data[0]) == packetReady && l.awaitsReady:
		l.establish()
	case packetType(p.data[0]) == packetLoan:
		l.borrow(p.data, p.file)
	case packetType(p.data[0]) == packetReject:
		rejection, _ := parseHello(p.data)
		l.rejectData = rejection.terms.PrivateData
	}
	p.closeFile()
}

func (l *link) establish() {
	l.awaitsReady = false
	l.handshake.Establish()
}

func (l *link) malformed(format string, args ...any) {
	l.Ending.Refuse(soft.Malformed, format, args...)
}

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
		culprit = l.Requester.OutstandingRead(f.number() - (l.answered + 1))
	} else if f.refusal() != soft.LocalFault {
		culprit = l.Requester.InTransit(l.sentOfRequest() > 0)
	}
	switch {
	case f == 0:
		l.Ending.Lost(fault.New(nd.ConnectionAborted, "the peer's process ended without a Disconnect"))
	case f.refusal() == soft.Accepted:
		l.Ending.Disconnected()
	default:
		l.Ending.Refused(f.refusal(), culprit, "")
	}
}

// End implements soft.Link.
func (l *link) End(end soft.End) {
	l.hungUp = true
	if !end.ByPeer { // otherwise Poll has looked, and blamed by what it saw
		l.readAck(&l.writers[requests], true)
	}
	// A fault may have ended the pass before these.
	cpu.Publish(&l.mine.taken, uint64(l.readers[requests].position.Load()))
	cpu.Publish(&l.mine.copying, 0)

	l.trim.Stop()
	l.handshake.Abort(&l.Ending)
	f := endedFlag | farewell(end.Refusal)<<refusalShift
	if end.Read != nil {
		f |= ofReadFlag | farewell(end.Read.Number)
	}
	loans := l.withdrawLoans()
	l.returnBorrowed()
	l.finalSent, l.finalReceived = l.DirectTraffic()
	l.isOver = true
	l.mine.farewell.Store(uint64(f))
	l.mine.asleep.Store(uint32(newRequests | newResponses)) // so that the peer looks at that when it next sends
	l.watch.Remove()
	l.leaveDoorbell()
	l.releaseRinger()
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
	l.area.vacate()
}

// AwaitRecall implements soft.LendingLink.
func (l *link) AwaitRecall() { l.recalling.Wait() }
