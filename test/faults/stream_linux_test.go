package faults

import (
	"net/netip"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// A stream is a series of Sends that, unlike the rounds of package traffic, wait
// for no answer. Its first half is small enough for any buffer on its way, and its
// second half is too large for all of them.
const streamLength = 64

var streamQueues = qp.Config{ReceiveQueueDepth: streamLength, InitiatorQueueDepth: streamLength}

func largestMessage(target fixture.Target) int {
	if target.IsDevice() {
		return 16 << 10 // it needs no help from a stopped process, and an emulated one is slow
	}
	return 512 << 10
}

func streamData(target fixture.Target) []byte {
	return fixture.Pattern(1, largestMessage(target)+streamLength)
}

// messageSpan returns the part of streamData that is message i.
func messageSpan(target fixture.Target, i int) (from, to int) {
	if i < streamLength/2 {
		return i, 4*i + 1
	}
	return i, i + largestMessage(target)
}

type source struct {
	*fixture.End
	t fixture.T
}

func dialSource(t fixture.T, node *fixture.Node, sink netip.AddrPort) source {
	t.Helper()
	s := source{node.NewEnd(streamQueues), t}
	fixture.Must(t, s.Connector.Connect(fixture.Context(t), s.QueuePair, sink, fixture.Reads))
	fixture.Must(t, s.Connector.CompleteConnect(fixture.Context(t)))
	return s
}

func (s source) post() {
	s.t.Helper()
	data := s.Register(streamData(s.Target), 0)
	for i := range streamLength {
		fixture.Must(s.t, s.Send(i, data.SGEs(messageSpan(s.Target, i)), 0))
	}
}

// results waits for all, and returns how many succeeded. Those must come first.
func (s source) results() (succeeded int) {
	s.t.Helper()
	for i, result := range fixture.Take(s.t, s.InitiatorCQ, streamLength) {
		fixture.Equal(s.t, "the order of results", result.RequestContext, any(i))
		if result.Status == nd.Success {
			fixture.Equal(s.t, "successes before this one", succeeded, i)
			succeeded++
		}
	}
	return succeeded
}

type sink struct {
	*fixture.End
	t        fixture.T
	listener fixture.Listener
	memory   fixture.Buffer
}

func newSink(t fixture.T, node *fixture.Node) sink {
	t.Helper()
	size := largestMessage(node.Target)
	s := sink{node.NewEnd(streamQueues), t, node.Listen(0), node.Zeros(streamLength * size)}
	for i := range streamLength {
		fixture.Must(t, s.Receive(i, s.memory.SGEs(i*size, (i+1)*size)))
	}
	return s
}

func (s sink) accept() {
	s.t.Helper()
	fixture.Must(s.t, s.listener.GetConnectionRequest(fixture.Context(s.t), s.Connector))
	fixture.Must(s.t, s.Connector.Accept(fixture.Context(s.t), s.QueuePair, fixture.Reads))
}

// drain returns how many messages arrived, all of them intact. It talks back
// meanwhile, because data that reaches a closed socket resets a TCP connection.
func (s sink) drain() (arrived int) {
	s.t.Helper()
	data, size := streamData(s.Target), largestMessage(s.Target)
	for i := range streamLength {
		if result := s.Next(nd.RequestTypeReceive); result.Status == nd.Success {
			from, to := messageSpan(s.Target, arrived)
			fixture.SameBytes(s.t, "a message", s.memory.Bytes[i*size:][:result.BytesTransferred], data[from:to])
			arrived++
			if s.Target.Has(fixture.DisconnectKeepsData) {
				_ = s.Write(nil, nil, 0, 0, 0) // the connection may have ended
			}
		}
	}
	return arrived
}
