package soft

import (
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// takeCompleted removes the oldest requests as far as they have completed, and
// returns them as a run.
func (q *QueuePair) takeCompleted() *wv.Request {
	q.lastKept = nil
	return q.takeUpTo(q.findCompleted())
}

// takeSome is takeCompleted that stops after room requests with results. Later
// calls go on with the rest, and only then look for more.
func (q *QueuePair) takeSome(room int) *wv.Request {
	end := q.lastKept
	if end == nil {
		end = q.findCompleted()
	}
	for r := q.requests.first; end != nil && r != end; r = r.Next {
		if r.Flags&nd.OpSilentSuccess == 0 && r != q.signal {
			if room--; room == 0 {
				q.lastKept = end
				q.unreported.Store(1)
				return q.takeUpTo(r)
			}
		}
	}
	q.lastKept = nil
	return q.takeUpTo(end)
}

// findCompleted returns the last of the oldest requests that have completed, or nil.
func (q *QueuePair) findCompleted() (last *wv.Request) {
	q.unreported.Store(0)
	waiting, acked := q.waiting.Request, q.acked
	for r := q.requests.first; r != waiting && r.Mark <= acked; r = r.Next {
		last = r
	}
	return last
}

func (q *QueuePair) takeUpTo(last *wv.Request) *wv.Request {
	if last == nil {
		return nil
	}
	first := q.requests.cutAfter(last)
	if first == q.signal {
		return first.Next
	}
	return first
}
