package iwarp

import "github.com/netdirect-go/netdirect/wv/internal/soft"

// Backlog implements soft.Link. A request is acknowledged as soon as the socket has taken it.
func (l *link) Backlog() soft.Backlog {
	return soft.Backlog{Taken: l.tx.written, IsFull: l.wants(wantWrite)}
}
