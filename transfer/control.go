package transfer

import (
	"encoding/binary"
	"time"

	"github.com/netdirect-go/netdirect/internal/base/spin"
	"github.com/netdirect-go/netdirect/nd"
)

const (
	// Each side keeps frameSlots Receives posted, and the peer has as many frames under way at most.
	frameSlots = 8
	frameSize  = 16 << 10
	// maxRequests bounds those of one side that have no reply yet, and so the other's work and memory.
	maxRequests = 64
)

// frames is the state of a link's control connection.
type frames struct {
	sent, sendsDone, peerTook uint64 // this side's frames
	taken, told               uint64 // the peer's, and how many of them it knows to be taken
	isAckDue, isProbeDue      bool
	probe                     uint64 // the frame whose round trip is being timed, or 0
	probedAt                  time.Duration

	requests    fifo[request] // not sent yet
	asked       map[uint64]replyFunc
	lastRequest uint64
	replies     fifo[frame] // not sent yet
	serving     int         // the peer's requests whose reply is not sent yet
}

// A replyFunc is called once, under Peer.mu: with the reply, whose body it may not keep, or when the link is lost.
type replyFunc func(reply frame, lost bool)

type request struct {
	frame
	onReply replyFunc
}

// slot returns a buffer of the control connection. The first frameSlots are for Receives.
func (c *connection) slot(index int) []byte { return c.memory[index*frameSize:][:frameSize] }

func (c *connection) receiveInto(slot int) error {
	return c.pair.Receive(nil, []nd.SGE{c.region.SGE(c.slot(slot))})
}

// ask queues a request for the next transmit.
func (l *link) ask(f frame, onReply replyFunc) {
	if l.failure != nil {
		onReply(frame{}, true)
		return
	}
	l.requests.push(request{f, onReply})
}

func (l *link) hasRoomToAsk() bool { return l.requests.len()+len(l.asked) < maxRequests/2 }

func (l *link) reply(number uint64, status nd.Status, body []byte) {
	l.replies.push(frame{header{Kind: frameReply, Number: number, Status: status}, body})
}

func (l *link) dropRequests() {
	for _, onReply := range l.asked {
		onReply(frame{}, true)
	}
	for l.requests.len() > 0 {
		l.requests.pop().onReply(frame{}, true)
	}
}

// maySend uses the peer's last Receive only for a frame that acknowledges one of the peer's.
// Otherwise both sides could run out of Receives, and neither could acknowledge.
func (l *link) maySend() bool {
	free := frameSlots - (l.sent - l.peerTook)
	return l.failure == nil && l.sent-l.sendsDone < frameSlots && (free > 1 || free == 1 && l.taken > l.told)
}

// transmit sends what is due, as far as the peer has room.
func (l *link) transmit() {
	for l.maySend() {
		f, ok := l.nextFrame()
		if !ok {
			return
		}
		f.Taken, f.IsProbe = l.taken, l.isProbeDue
		f.Received, f.Credit = l.peer.incoming.received, l.peer.raiseCredit()
		slot := l.control.slot(frameSlots + int(l.sent%frameSlots))
		_, _ = binary.Encode(slot, binary.LittleEndian, &f.header) // It fits.
		size := headerSize + copy(slot[headerSize:], f.body)
		if l.sent++; f.IsProbe {
			l.probe, l.probedAt = l.sent, spin.Now()
		}
		l.told, l.isAckDue, l.isProbeDue = l.taken, false, false
		if err := l.control.pair.Send(nil, []nd.SGE{l.control.region.SGE(slot[:size])}, 0); err != nil {
			l.fail(err)
		}
	}
}

// nextFrame puts replies first, so that a grant is never overtaken by its revocation.
func (l *link) nextFrame() (_ frame, ok bool) {
	switch p := l.peer; {
	case l.replies.len() > 0:
		l.serving--
		return l.replies.pop(), true
	case l.requests.len() > 0 && len(l.asked) < maxRequests:
		r := l.requests.pop()
		l.lastRequest++
		r.Number, l.asked[l.lastRequest] = l.lastRequest, r.onReply
		return r.frame, true
	case len(p.links) > 0 && l == p.links[0] && p.hasFragment():
		return p.outgoing.nextFragment(), true
	}
	return frame{}, l.isAckDue || l.isProbeDue || l.taken-l.told >= frameSlots/2
}

// receiveFrames returns once the link has failed.
func (l *link) receiveFrames() {
	var results [2 * frameSlots]nd.Result
	for p, isUp := l.peer, true; isUp; {
		count, err := l.control.queue.Wait(l.open, results[:])
		p.mu.Lock()
		for i := 0; i < count && err == nil && l.failure == nil; i++ {
			err = l.takeResult(&results[i])
		}
		if err != nil {
			l.fail(err)
		}
		p.dispatch()
		isUp = l.failure == nil
		p.mu.Unlock()
	}
}

func (l *link) takeResult(result *nd.Result) error {
	if err := l.control.check(result); err != nil {
		return err
	}
	if result.RequestType == nd.RequestTypeSend {
		l.sendsDone++
		return nil
	}
	var f frame
	slot := int(l.taken % frameSlots)
	if result.RequestType != nd.RequestTypeReceive || result.BytesTransferred < headerSize {
		return errProtocol("a frame of %d bytes has no header", result.BytesTransferred)
	}
	data := l.control.slot(slot)[:result.BytesTransferred]
	_, _ = binary.Decode(data, binary.LittleEndian, &f.header) // It is long enough.
	f.body = data[headerSize:]
	l.taken++
	if err := l.takeFrame(f); err != nil || l.failure != nil {
		return err
	}
	return l.control.receiveInto(slot)
}

// takeFrame transmits nothing, because the frame's Receive is not posted again yet.
func (l *link) takeFrame(f frame) error {
	if f.Taken < l.peerTook || f.Taken > l.sent {
		return errProtocol("it has taken %d frames of %d", f.Taken, l.sent)
	}
	if f.Taken > l.peerTook {
		l.peerTook, l.unanswered = f.Taken, 0
	}
	if l.probe != 0 && f.Taken >= l.probe {
		l.probe = 0
		l.pace.noteRoundTrip(spin.Now() - l.probedAt)
	}
	l.isAckDue = l.isAckDue || f.IsProbe
	if err := l.peer.outgoing.acknowledge(f.Received, f.Credit); err != nil {
		return err
	}
	switch f.Kind {
	case frameEmpty:
		return nil
	case frameFragment:
		l.isAckDue = l.isAckDue || uint64(f.Offset)+uint64(len(f.body)) == f.Subject
		return l.peer.takeFragment(f)
	case frameReply:
		onReply := l.asked[f.Number]
		if onReply == nil {
			return errProtocol("reply %d answers no request", f.Number)
		}
		delete(l.asked, f.Number)
		onReply(f, false)
		return nil
	}
	return l.serve(f)
}

// serve starts on a request. What may wait gets a goroutine, so that probes are still answered.
func (l *link) serve(f frame) error {
	if l.serving++; l.serving > maxRequests {
		return errProtocol("it has more than %d requests under way", maxRequests)
	}
	p, e := l.peer, l.peer.engine
	switch f.Kind {
	case frameAddresses:
		l.reply(f.Number, nd.Success, encodeAddresses(e.addressesFor(l.local.Addr())))
	case frameOpen, frameGrant:
		s := e.segmentFor(f)
		e.running.Go(func() { s.grant(l, f.Number) })
	case frameRevoke:
		l.giveUp(segmentID(f.Subject), f.Number)
	case frameFence:
		e.running.Go(func() {
			e.seal(linkID(f.Subject), l.peerEngine)
			p.mu.Lock()
			defer p.mu.Unlock()
			l.reply(f.Number, nd.Success, nil)
			l.transmit()
		})
	case frameGoodbye:
		p.takeGoodbye()
	default:
		return errProtocol("a frame is of the unknown kind %d", f.Kind)
	}
	return nil
}
