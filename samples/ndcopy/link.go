package main

import (
	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
)

const initiatorDepth = 16

// A link is what both ends have of a connection.
type link struct {
	connector *cm.Connector
	pair      *qp.QueuePair
	outbox    *ring // a buffer for each entry of the initiator queue
	posted    int   // Sends and Reads whose result has not been taken
}

func (l *link) hasRoom(requests int) bool { return l.posted+requests <= initiatorDepth }

// send posts m, for which there is room. It cuts a body that is too long.
func (l *link) send(m message, flags nd.OpFlags) error {
	sge := l.outbox.next()
	m.body = m.body[:min(len(m.body), len(sge.Buffer)-headerSize)]
	sge.Buffer = m.appendTo(sge.Buffer[:0])
	l.posted++
	return l.pair.Send(nil, []nd.SGE{sge}, flags)
}
