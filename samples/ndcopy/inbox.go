package main

import (
	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/nd"
)

// An arrival is the buffer of a Receive, and the message in it.
type arrival struct {
	buffer nd.SGE
	message
	fetching bool // its Read has been posted
	ready    bool // the body is here
}

// A receiveQueue is a shared receive queue, or a queue pair that has its own.
type receiveQueue interface {
	Receive(requestContext any, sge []nd.SGE) error
}

// An inbox keeps a receive queue supplied with buffers.
type inbox struct {
	queue   receiveQueue
	buffers *ring
}

func newInbox(a *adapter.Adapter, queue receiveQueue, depth int) (*inbox, error) {
	buffers, err := newRing(a, make([]byte, depth*messageSize), messageSize, nd.MRAllowLocalWrite)
	if err != nil {
		return nil, err
	}
	in := &inbox{queue, buffers}
	for range depth {
		if err := in.post(&arrival{buffer: buffers.next()}); err != nil {
			buffers.close() // nothing is connected that could fill them
			return nil, err
		}
	}
	return in, nil
}

// post gives a message's buffer to the queue.
func (in *inbox) post(a *arrival) error {
	*a = arrival{buffer: a.buffer}
	return in.queue.Receive(a, []nd.SGE{a.buffer})
}
