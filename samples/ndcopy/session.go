package main

import (
	"cmp"
	"fmt"
	"io/fs"
	"net/netip"
	"os"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
)

// A session receives one file from one sender.
type session struct {
	link
	receiver *receiver
	peer     netip.AddrPort
	inbox    *inbox     // nil if the receiver's serves all sessions
	sink     *ring      // a buffer for each credit; nil until the first rendezvous
	arrivals []*arrival // in the order in which they are written

	name       string
	draft      *draft // from Open until Done
	committing bool
	decided    bool // the file is stored, or failure says why not
	failure    error
	told       bool // the verdict has been sent
	connected  bool
}

func newSession(r *receiver, connector *cm.Connector) (s *session, err error) {
	s = &session{receiver: r, link: link{connector: connector}, connected: true}
	if s.peer, err = connector.GetPeerAddress(); err != nil {
		return nil, err
	}
	if s.outbox, err = newRing(r.adapter, make([]byte, initiatorDepth*replySize), replySize, 0); err != nil {
		return nil, err
	}
	if err := s.createPair(); err != nil {
		s.outbox.close()
		return nil, err
	}
	return s, nil
}

func (s *session) createPair() (err error) {
	r := s.receiver
	config := qp.Config{ReceiveCQ: r.queue, InitiatorCQ: r.queue, InitiatorQueueDepth: initiatorDepth, Context: s}
	if r.shared != nil {
		s.pair, err = r.adapter.CreateQueuePairWithSrq(r.shared, config)
		return err
	}
	config.ReceiveQueueDepth = credits
	if s.pair, err = r.adapter.CreateQueuePair(config); err != nil {
		return err
	}
	if s.inbox, err = newInbox(r.adapter, s.pair, credits); err != nil {
		s.pair.Close()
	}
	return err
}

// repost gives a message's buffer back to the queue that it came from.
func (s *session) repost(a *arrival) {
	if s.inbox == nil {
		if err := s.receiver.inbox.post(a); err != nil {
			s.receiver.stop(err)
		}
	} else if s.connected && s.pair.Err() == nil { // or it would come straight back, canceled
		_ = s.inbox.post(a) // fails only with the connection, and disconnected follows
	}
}

func (s *session) accept() {
	params := cm.Params{OutboundReadLimit: credits, PrivateData: []byte(ourGreeting)}
	s.receiver.start(func(ov *nd.Overlapped) error { return s.connector.AcceptAsync(s.pair, params, ov) }, func(err error) {
		if err != nil {
			s.disconnected(err)
		} else {
			s.receiver.start(s.connector.NotifyDisconnectAsync, s.disconnected)
		}
	})
}

func (s *session) takesData() bool { return !s.decided && !s.committing }

// complete handles a result. It ignores a failed one, because disconnected is called next.
func (s *session) complete(result nd.Result) {
	a, _ := result.RequestContext.(*arrival)
	switch {
	case result.RequestType != nd.RequestTypeReceive:
		if s.posted--; result.RequestType == nd.RequestTypeRead && result.Status == nd.Success && s.takesData() {
			a.ready = true
		}
	case result.Status != nd.Success || !s.takesData():
		s.repost(a)
	default:
		s.arrivals = append(s.arrivals, a)
		if err := s.parse(a, result.BytesTransferred); err != nil {
			s.decide(err)
		}
	}
	s.advance()
}

func (s *session) parse(a *arrival, length int) (err error) {
	if len(s.arrivals) > credits {
		return violation("a message came without a credit")
	}
	a.message, err = parseMessage(a.buffer.Buffer[:length])
	a.ready = a.kind != kindRendezvous
	return err
}

// advance does whatever the arrivals and the initiator queue allow.
func (s *session) advance() {
	if err := s.work(); err != nil {
		s.decide(err)
	}
	if !s.decided || s.told || !s.connected || !s.hasRoom(1) {
		return
	}
	verdict := message{kind: kindStored}
	if s.failure != nil {
		verdict = message{kind: kindFailed, body: []byte(s.failure.Error())}
	}
	s.told = true
	_ = s.send(verdict, 0) // the sender disconnects on getting it, and a failure does the same
}

func (s *session) work() error {
	for len(s.arrivals) > 0 && s.arrivals[0].ready && s.hasRoom(1) && s.takesData() {
		a := s.arrivals[0]
		if err := s.apply(a.message); err != nil {
			return err
		}
		s.arrivals = s.arrivals[1:]
		s.repost(a) // before the credit is sent, since a credit promises a Receive
		if err := s.send(message{kind: kindCredit}, 0); err != nil {
			return err
		}
	}
	for _, a := range s.arrivals {
		if !a.ready && !a.fetching && s.hasRoom(2) && s.takesData() {
			if err := s.fetch(a); err != nil {
				return err
			}
		}
	}
	return nil
}

// fetch posts a Read of a piece, and the reply directly after it. The reply has a read fence,
// so the adapter sends it once the data has arrived, without waking this program.
func (s *session) fetch(a *arrival) (err error) {
	if s.sink == nil {
		if s.sink, err = newRing(s.receiver.adapter, make([]byte, credits*pieceSize), pieceSize, nd.MRRDMAReadSink); err != nil {
			return err
		}
	}
	sge := s.sink.next()
	sge.Buffer = sge.Buffer[:a.length]
	a.body, a.fetching = sge.Buffer, true
	s.posted++
	if err := s.pair.Read(a, []nd.SGE{sge}, a.address, a.token, nd.OpDefer); err != nil {
		return err
	}
	return s.send(message{kind: kindFetched}, nd.OpReadFence)
}

func (s *session) apply(m message) (err error) {
	switch open := s.draft != nil; {
	case m.kind == kindOpen && !open:
		s.name = string(m.body[:min(len(m.body), maxName+1)])
		s.draft, err = s.receiver.folder.create(s.name, fs.FileMode(m.length))
	case (m.kind == kindEager || m.kind == kindRendezvous) && open:
		err = s.draft.write(m.body)
	case m.kind == kindDone && open:
		s.commit(m.length, m.checksum)
	default:
		err = violation("a message of kind %d came out of turn", m.kind)
	}
	return err
}

// commit runs beside the loop, because flushing a file can take seconds.
func (s *session) commit(length uint64, checksum uint32) {
	d := s.draft
	s.draft, s.committing = nil, true
	go func() {
		err := d.commit(length, checksum)
		s.receiver.post(func() {
			s.committing = false
			if s.decide(err); err == nil {
				fmt.Printf("Received %q from %v: %d bytes, CRC32C %08x\n", s.name, s.peer, length, checksum)
			}
			if s.advance(); !s.connected {
				s.receiver.retire(s)
			}
		})
	}()
}

// decide records the transfer's outcome, once. If a commit is under way, its result becomes
// the outcome.
func (s *session) decide(failure error) {
	for _, a := range s.arrivals {
		s.repost(a)
	}
	s.arrivals = nil
	if !s.takesData() {
		return
	}
	s.decided, s.failure = true, failure
	s.draft.discard()
	s.draft = nil
	if failure != nil {
		fmt.Fprintf(os.Stderr, "ndcopy: %q from %v: %v\n", s.name, s.peer, failure)
	}
}

// disconnected frees the session, once all of its requests have come back.
func (s *session) disconnected(cause error) {
	_ = s.pair.Flush() // never fails
	drain(s.receiver.queue, s.receiver.complete)
	s.connected = false
	s.decide(fmt.Errorf("the sender went away before the end of the file: %w", cmp.Or(cause, s.pair.Err())))
	s.connector.Close()
	s.pair.Close()
	drain(s.receiver.queue, s.receiver.complete) // what the first one posted
	s.outbox.close()
	s.sink.close()
	if s.inbox != nil {
		s.inbox.buffers.close()
	}
	if !s.committing {
		s.receiver.retire(s)
	}
}
