//go:build linux

package ibv

import (
	"encoding/binary"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/verbs"
)

// A receiveQueue tracks a queue pair's Receives.
type receiveQueue struct {
	receiver *verbs.Receiver
	requests []*wv.Request // a ring by number; nil once completed
	next     uint32        // the number of the next
	due      int           // completions that the channel owes
	flushed  []*wv.Request // taken from an SRQ, and to be returned to it
}

func (r *receiveQueue) at(number uint32) **wv.Request {
	return &r.requests[number&uint32(len(r.requests)-1)]
}

func (q *queuePair) PostReceive(request *wv.Request) {
	if q.ending.begun {
		return
	}
	r := &q.receives
	number := r.next
	*r.at(number) = request
	r.next++
	if outcome := r.receiver.Post(newID(receiveWork, number), q.device.stageReceive(r.receiver, request)); outcome != verbs.Posted {
		q.sawRefusal(outcome.Err())
		return
	}
	r.due++
}

// repostReceives gives a new channel the Receives that the old one had.
func (q *queuePair) repostReceives() {
	r := &q.receives
	requests, first := r.requests, r.next // the oldest is where the next would go
	r.requests, r.due = make([]*wv.Request, len(requests)), 0
	for i := range uint32(len(requests)) {
		if request := requests[(first+i)%uint32(len(requests))]; request != nil {
			q.PostReceive(request)
		}
	}
}

// stageReceive fills in the receiver's SGEs, and returns their count.
func (d *device) stageReceive(receiver *verbs.Receiver, request *wv.Request) int {
	count := copySGEs(receiver.SGEs, request.SGList)
	if count == 0 && d.traits.siw { // which refuses a Receive without any
		return 1
	}
	return count
}

// copySGEs leaves out empty SGEs, which some devices read as 2 GiB, and returns the count of the others.
func copySGEs(to []verbs.SGE, from []wv.SGE) (count int) {
	to[0] = verbs.SGE{} // irdma reads the first whatever the count
	for _, sge := range from {
		if sge.Length > 0 {
			to[count].Address, to[count].Length, to[count].Key = sge.Address, sge.Length, uint32(sge.Key)
			count++
		}
	}
	return count
}

func (q *queuePair) completeReceive(number uint32, c *verbs.Completion) {
	r := &q.receives
	var request *wv.Request
	if q.shared != nil {
		request = q.shared.take(q.channel, number)
	} else {
		request = *r.at(number)
		r.due--
		if c.Status != verbs.Flushed { // or else it may yet go to a new channel
			*r.at(number) = nil
		}
	}
	switch {
	case request == nil:
	case c.Status == verbs.Success:
		q.sends.muted = false
		request.Length, request.Solicited = int(c.Length), true // no completion says whether it was
		if c.Opcode == verbs.ReceivedWriteWithImmediate {
			request.SetImmediate(binary.BigEndian.Uint32(c.Immediate[:]), request.Length)
		}
		q.finishRequest(request, nd.Success)
	case c.Status == verbs.Flushed:
		if q.shared != nil {
			r.flushed = append(r.flushed, request)
		}
		q.sawFlush()
	default:
		q.fail(request, q.device.explainCompletion(request, c))
	}
}
