package soft

import "github.com/netdirect-go/netdirect/wv"

// A requestList links requests through their Next. It must be cleared before use.
type requestList struct {
	first *wv.Request
	end   **wv.Request // the link that is nil
}

func (l *requestList) clear() { l.first, l.end = nil, &l.first }

// append adds a chain, whose last request has no Next.
func (l *requestList) append(first, last *wv.Request) { *l.end, l.end = first, &last.Next }

// cutAfter removes the requests up to last, and returns them as a run.
func (l *requestList) cutAfter(last *wv.Request) (run *wv.Request) {
	end := l.end
	if last.Next == nil {
		end = &l.first
	}
	run, l.first, l.end, last.Next = l.first, last.Next, end, nil
	return run
}
