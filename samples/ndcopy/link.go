package main

import (
	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
)

const initiatorDepth = 16

// A link is the state of a connection that the sender and the receiver have in common.
type link struct {
	connector *cm.Connector
	pair      *qp.QueuePair
	outbox    *ring // a buffer for each entry of the initiator queue
	posted    int   // Sends and Reads whose result has not been taken
}

func (l *link) hasRoom(requests int) bool { return l.posted+requests <= initiatorDepth }

// send posts m. The caller has checked that the queue has room. A body that is too long is
// truncated.
func (l *link) send(m message, flags nd.OpFlags) error {
	sge := l.outbox.next()
	m.body = m.body[:min(len(m.body), len(sge.Buffer)-headerSize)]
	sge.Buffer = m.appendTo(sge.Buffer[:0])
	l.posted++
	return l.pair.Send(nil, []nd.SGE{sge}, flags)
}
