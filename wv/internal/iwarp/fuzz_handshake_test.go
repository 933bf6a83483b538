package iwarp_test

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/nd"
)

// FuzzHandshake sends the same bytes to a listener as a request, and to a
// connector as a reply. If keyed is set, the right key goes before them.
func FuzzHandshake(f *testing.F) {
	for _, m := range []mpa{
		{revision: 1}, {revision: 1, flags: flagCRC | flagEnhanced, data: "hi"}, {revision: 2}, {revision: 3},
		{revision: 1, flags: flagMarkers}, {revision: 1, data: zeros(513)}, enhanced(0, 0).flagged(flagReject).carrying("no"),
		enhanced(peerToPeer|2, readyByRead|2), enhanced(peerToPeer|readyBySend, 0), enhanced(unnegotiated, unnegotiated),
	} {
		f.Add(true, m.encode(""))
	}
	f.Add(true, append(enhanced(peerToPeer|1, readyByWrite|1).encode(""), write(target{}, "").frame(false)...))
	f.Add(true, []byte{flagEnhanced, 2, 0, 3, 1, 2, 3})
	f.Add(true, []byte{flagEnhanced | flagReject, 2, 0, 0})
	f.Add(false, []byte("GET / HTTP/1.1\r\n\r\n"))
	f.Add(false, []byte("MPA ID Re"))

	h, d := openHost(f), openDoor(f)
	f.Fuzz(func(t *testing.T, keyed bool, input []byte) {
		request, reply := input, input
		if keyed {
			request, reply = append([]byte(requestKey), input...), append([]byte(replyKey), input...)
		}
		offerRequest(t, h.newSide(t), request)
		offerReply(t, h.newSide(t), d, reply)
	})
}

// speakable returns the MPA frame that input starts with, and whether it is one to work with.
func speakable(input []byte, key string) (mpa, bool) {
	m, err := readMPA(bytes.NewReader(input), key)
	return m, err == nil && (m.revision == 1 || m.revision == 2) && m.flags&flagMarkers == 0
}

// converse sends input and the end of the stream, and returns all that comes back. A peer
// that has ended its stream is owed nothing, so one that awaits an answer does that first.
func converse(conn *net.TCPConn, input []byte, awaitsAnswer bool) []byte {
	defer conn.Close()
	_, _ = conn.Write(input) // the provider may hang up at any byte
	reader := bufio.NewReader(conn)
	if awaitsAnswer {
		_, _ = reader.Peek(1)
	}
	_ = conn.CloseWrite()
	output, _ := io.ReadAll(reader)
	return output
}

func offerRequest(t *testing.T, s *side, input []byte) {
	request, valid := speakable(input, requestKey)
	arrival := start(t, func(ov *nd.Overlapped) error { return s.host.listener.GetConnectionRequestAsync(s.connector, ov) })
	p, outputs := dialPeer(t, s.host.address), make(chan []byte, 1)
	go func() { outputs <- converse(p.conn, input, valid) }()
	var output []byte
	select {
	case output = <-outputs:
		must(t, s.host.listener.CancelOverlappedRequests())
	case <-arrival.Done():
	}
	equal(t, "whether the request was delivered", outcome(t, arrival) == nil, valid)
	if !valid {
		if reply, err := readMPA(bytes.NewReader(output), replyKey); len(output) > 0 && (err != nil || reply.flags&flagReject == 0) {
			t.Fatalf("a bad request was answered with %q", output)
		}
		return
	}
	s.expectPrivateData(request.data)
	if err := outcome(t, s.startAccept(usualTerms)); err != nil {
		wantError(t, err, nd.ConnectionAborted, "")
	}
	must(t, s.Flush())
	if output = <-outputs; len(output) == 0 && len(input) > len(request.encode(requestKey)) {
		return // bytes left unread reset the connection, which on some systems takes the reply with it
	}
	reply, valid := speakable(output, replyKey)
	if !valid || reply.revision != request.revision || reply.flags&flagReject != 0 || reply.flags&flagCRC != request.flags&flagCRC ||
		reply.hasLimits() != request.hasLimits() || reply.ord&unnegotiated > request.ird&unnegotiated {
		t.Fatalf("the request %+v was answered with %q", request, output)
	}
}

func offerReply(t *testing.T, s *side, d door, input []byte) {
	must(t, d.SetDeadline(time.Time{}))
	served := make(chan struct{})
	go func() {
		defer close(served)
		for conn, err := d.AcceptTCP(); err == nil; conn, err = d.AcceptTCP() { // again after a fallback
			converse(conn, input, false)
		}
	}()
	defer func() {
		must(t, s.Flush())
		must(t, d.SetDeadline(time.Unix(1, 0)))
		<-served
	}()

	reply, valid := speakable(input, replyKey)
	ord := reply.ord & unnegotiated
	valid = valid && reply.flags&flagReject == 0 && (ord <= readLimit || ord == unnegotiated) &&
		(reply.ird&peerToPeer == 0 || reply.ord&(readyByWrite|readyByRead) != 0)
	err := outcome(t, s.startConnect(d, usualTerms))
	if !valid {
		wantError(t, err, nd.ConnectionRefused, "")
		return
	}
	must(t, err)
	inbound, outbound := readLimit, readLimit
	if reply.hasLimits() {
		inbound, outbound = min(int(ord), readLimit), min(int(reply.ird&unnegotiated), readLimit)
	}
	s.expectTerms(inbound, outbound, reply.data)
}
