package iwarp_test

import (
	"cmp"
	"errors"
	"io"
	"testing"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/srq"
)

func TestEndOfTheStreamIsExplained(t *testing.T) {
	for name, c := range map[string]struct {
		last   []byte
		status nd.Status
	}{
		"between frames":    {nil, nd.ConnectionDisconnected},
		"in a header":       {send(2, "").frame(false)[:3], nd.ConnectionAborted},
		"in a long payload": {send(2, zeros(large)).frame(false)[:large/2], nd.ConnectionAborted},
	} {
		t.Run(name, func(t *testing.T) {
			s, p := connect(t, false)
			for range 2 {
				must(t, s.Receive(nil, s.blank(large, localOnly).sges()))
			}
			p.putBytes(append(send(1, "whole").frame(false), c.last...))
			must(t, p.conn.CloseWrite())
			wantError(t, s.end(), c.status, "")
			s.expectReceive(nd.Success, len("whole"))
			s.expectReceive(nd.Canceled, 0)
			p.expectEnd()
		})
	}
}

// A socket tells its error once, to a read or a write, whichever comes first.
func TestResetIsNeverTakenForADisconnect(t *testing.T) {
	h := openHost(t)
	for range 100 {
		s, p := h.connect(t, false)
		s.drive()
		must(t, p.conn.SetLinger(0))
		must(t, p.conn.Close())
		_ = s.Send(nil, nil, 0) // the reset may have been noticed already
		wantError(t, s.end(), nd.ConnectionAborted, "broke")
	}
}

func TestDisconnectFinishesTheFrameThatItInterrupts(t *testing.T) {
	s, p := connect(t, true)
	must(t, s.Send(nil, s.blank(huge, 0).sges(), 0))
	p.get()
	disconnect := start(t, s.connector.DisconnectAsync)
	s.expectRequests(nd.Canceled)
	var err error
	for err == nil {
		_, err = readSegment(p.conn, true)
	}
	if !errors.Is(err, io.EOF) {
		t.Fatalf("the stream ended with %v", err)
	}
	must(t, p.conn.Close())
	must(t, outcome(t, disconnect))
}

func TestDisconnectSaysSoIfThePeerNeverConfirms(t *testing.T) {
	t.Parallel()
	s, _ := connect(t, false)
	wantError(t, s.connector.Disconnect(patient(t)), nd.IOTimeout, "did not confirm")
}

func TestDisconnectReportsWhatThePeerDidNotTake(t *testing.T) {
	for name, c := range map[string]struct {
		answer func(*peer)
		status nd.Status
		text   string
	}{
		"taken": {func(p *peer) { p.put(send(1, noise(1, large))) }, nd.Success, ""},
		"refused": {func(p *peer) {
			p.put(send(1, noise(1, large)), terminate(badToken[0], write(remote, "last")))
		}, nd.AccessViolation, "token"},
		"reset": {func(p *peer) { must(p.t, p.conn.SetLinger(0)) }, nd.ConnectionAborted, "without taking"},
	} {
		t.Run(name, func(t *testing.T) {
			s, p := connect(t, false)
			must(t, s.Write(nil, s.holding("last", 0).sges(), remote.to, remote.token(), 0))
			s.expectRequests(nd.Success)
			disconnect := start(t, s.connector.DisconnectAsync)
			p.expect(write(remote, "last"))
			_, err := io.Copy(io.Discard, p.conn)
			must(t, err)
			c.answer(p)
			must(t, p.conn.Close())
			if err := outcome(t, disconnect); c.status == nd.Success {
				must(t, err)
			} else {
				wantError(t, err, c.status, c.text)
			}
		})
	}
}

// The socket's one error may go to the write that finishes an interrupted frame.
func TestDisconnectReportsAResetInTheMiddleOfAFrame(t *testing.T) {
	h := openHost(t)
	for range 10 {
		s, p := h.connect(t, false)
		must(t, s.Write(nil, s.holding("last", 0).sges(), remote.to, remote.token(), 0))
		s.expectRequests(nd.Success)
		must(t, s.Send(nil, s.blank(huge, 0).sges(), 0))
		disconnect := start(t, s.connector.DisconnectAsync)
		s.expectRequests(nd.Canceled)
		must(t, p.conn.SetLinger(0))
		must(t, p.conn.Close())
		wantError(t, outcome(t, disconnect), nd.ConnectionAborted, "without taking")
	}
}

// Disconnect first sends the posts that a burst has held back, and may meet the refusal there.
func TestRefusalBeforeADisconnectIsNeverLost(t *testing.T) {
	h := openHost(t)
	for range 50 {
		s, p := h.connect(t, false)
		last := s.holding("last", 0).sges()
		s.drive()
		for range 8 {
			must(t, s.Write(nil, last, remote.to, remote.token(), 0))
		}
		p.put(terminate(badToken[0], write(remote, "last")))
		must(t, p.conn.Close())
		// The reset may overtake the Terminate.
		if err := cmp.Or(s.connector.Disconnect(patient(t)), s.Err()); !errors.Is(err, nd.ConnectionAborted) {
			wantError(t, err, nd.AccessViolation, "token")
		}
	}
}

// leftWaiting returns a side whose peer has left a Send before its empty shared queue.
func leftWaiting(t *testing.T) (*side, *peer, *srq.SharedReceiveQueue) {
	s := openHost(t).newSide(t)
	shared, err := s.host.CreateSharedReceiveQueue(srq.Config{})
	must(t, err)
	must(t, s.Close())
	s.QueuePair, err = s.host.CreateQueuePairWithSrq(shared, qp.Config{ReceiveCQ: s.receives, InitiatorCQ: s.requests})
	must(t, err)
	p := s.hear(enhanced(1, 1))
	must(t, outcome(t, s.startAccept(usualTerms)))
	p.getMPA(replyKey)
	p.put(send(1, ""))
	must(t, p.conn.CloseWrite())
	s.drive()
	return s, p, shared
}

func TestSendOfAPeerThatLeftIsStillDelivered(t *testing.T) {
	s, _, shared := leftWaiting(t)
	must(t, shared.Receive(nil, nil))
	s.expectReceive(nd.Success, 0)
	wantError(t, s.end(), nd.ConnectionDisconnected, "")
}

func TestSendOfAPeerThatLeftDoesNotWaitForEver(t *testing.T) {
	t.Parallel()
	s, p, _ := leftWaiting(t)
	wantError(t, s.end(), nd.IOTimeout, "the peer has left")
	p.expectTerminate(cause{1, 2, 2}, send(1, ""))
}

func TestOfAChainThatIsCutShortOnlyOneCanceledSendGoesOut(t *testing.T) {
	s, p := connect(t, true)
	message, results := []nd.SGE{{Buffer: []byte(noise(1, 95))}}, make([]nd.Result, 64)
	succeeded := 0
	count := func() int {
		n := s.requests.GetResults(results)
		for _, result := range results[:n] {
			if result.Status == nd.Success {
				succeeded++
			}
		}
		return n
	}
	for taken := len(results); taken == len(results); taken = count() { // until the socket is full
		for range results {
			must(t, s.Send(nil, message, nd.OpInline|nd.OpDefer))
		}
	}
	disconnect := start(t, s.connector.DisconnectAsync)
	wantError(t, s.end(), nd.ConnectionDisconnected, "")
	count()
	stream, err := io.ReadAll(p.conn)
	must(t, err)
	frameSize := len(send(1, noise(1, 95)).frame(true))
	if sent := len(stream) / frameSize; len(stream)%frameSize != 0 || sent < succeeded || sent > succeeded+1 {
		t.Errorf("%d Sends succeeded, and %d bytes went out in frames of %d", succeeded, len(stream), frameSize)
	}
	must(t, p.conn.Close())
	must(t, outcome(t, disconnect))
}
