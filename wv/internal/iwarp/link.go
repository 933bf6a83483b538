package iwarp

import (
	"errors"
	"io"
	"net"
	"sync/atomic"
	"syscall"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv/internal/soft"
)

// linkMode is what the MPA frames settled.
type linkMode struct {
	crc          bool
	responder    bool // may transmit only after the initiator's first frame
	awaitsSignal bool // that frame is a ready signal, which establishes the connection
}

// An interest is a set of things to wait for, besides a broken socket.
type interest uint32

const (
	wantRead interest = 1 << iota
	wantWrite
	wantHangUp // the end of the stream, behind bytes that are not being read
	wantFlush  // the kernel has all that the socket has taken
)

const transfersBeforeUnwatch = 64

// A link is a soft.Link over one TCP connection.
type link struct {
	soft.Parts
	linkMode
	pair   *soft.QueuePair
	device *device
	socket *socket

	rx        receiver
	tx        transmitter
	reply     reply
	burst     burst
	interest  atomic.Uint32
	handshake soft.Handshake
	signal    readySignal
	silence   soft.Timer
	onSilence func()
	writeErr  error
	armErr    error

	watchedFor int // transfers until a polled link leaves epoll, or 0

	abandoned     soft.Timer // runs while a Send waits whose sender has left
	sendsAtHangUp uint32

	closed   chan struct{} // closed with the socket
	closeErr error
}

func newLink(d *device, pair *soft.QueuePair, conn net.Conn, mode linkMode) (_ *link, err error) {
	l := &link{linkMode: mode, pair: pair, device: d, handshake: soft.NewHandshake(), closed: make(chan struct{})}
	if l.socket, err = newSocket(d.poller, conn, func() { pair.Serve(nil) }); err != nil {
		return nil, err
	}
	l.onSilence = l.checkSilence
	l.tx.frameSize = frameSizeFor(l.socket.segmentSize())
	l.interest.Store(uint32(wantRead))
	if mode.responder && !mode.awaitsSignal {
		l.handshake.Establish()
	}
	return l, nil
}

// Poll implements soft.Link.
func (l *link) Poll() (moved bool) {
	moved = l.receive()
	if l.hasOutput() && !l.Ending.Begun() {
		moved = l.transmit() || moved
	}
	return moved
}

func (l *link) wants(what interest) bool { return interest(l.interest.Load())&what != 0 }

func (l *link) want(what interest, wanted bool) {
	if wanted != l.wants(what) {
		l.interest.Store(l.interest.Load() ^ uint32(what))
	}
}

// Ready implements soft.Link. Polling the socket costs a system call, as reading it would. But
// it takes neither the queue pair's lock nor the kernel's socket lock, so it delays nobody.
func (l *link) Ready() bool {
	if l.burst.state.Load() != noneHeld {
		return l.burst.isDue()
	}
	return l.reply.isDue() && l.wants(wantRead) || l.socket.ready(interest(l.interest.Load()))
}

// Sleep implements soft.Link. A sleeping link keeps only buffers that hold data.
func (l *link) Sleep() {
	if l.burst.state.Load() != noneHeld {
		l.pair.Again()
		return
	}
	l.rx.releaseIfEmpty()
	l.tx.releaseIfEmpty()
	l.watchedFor = 0
	l.armErr = l.socket.arm(interest(l.interest.Load()))
	if l.armErr != nil {
		l.pair.Again() // only a pass can end the connection
	}
}

// Wake implements soft.Link.
func (l *link) Wake() {
	l.socket.disarm()
	l.watchedFor = transfersBeforeUnwatch
}

// noteTransfer removes a socket from epoll if it stays busy while the program polls it. Being
// in epoll slows a ping-pong by 5 to 7%. Removing and adding it costs more, so that is done
// only after many transfers.
func (l *link) noteTransfer() {
	if l.watchedFor == 1 {
		l.socket.unwatch()
	}
	l.watchedFor = max(l.watchedFor-1, 0)
}

// lost ends the connection over an error of the socket.
func (l *link) lost(err error) {
	// A socket reports its error once, and if a write took it, a read sees a plain
	// end. Only a broken pipe says that the peer did close first.
	if errors.Is(err, io.EOF) && l.writeErr != nil && !errors.Is(l.writeErr, syscall.EPIPE) {
		err = l.writeErr
	}
	switch {
	case !errors.Is(err, io.EOF):
		cause := fault.System(err, "the TCP connection broke")
		if status := nd.StatusOf(cause); status == nd.HostUnreachable || status == nd.NetworkUnreachable {
			cause = fault.As(nd.IOTimeout, "the peer went silent", cause) // TCP gave up, and quotes the last ICMP error
		}
		l.Ending.Lost(cause)
	case l.rx.midFrame():
		l.Ending.Lost(fault.New(nd.ConnectionAborted, "the peer went away in the middle of a frame"))
	default:
		l.Ending.Disconnected()
	}
}
