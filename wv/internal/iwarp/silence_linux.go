//go:build !ndportable

package iwarp

import (
	"time"

	"golang.org/x/sys/unix"
)

// An outage is a period in which the peer has not acknowledged data. TCP retransmits at
// growing intervals, so a long outage alone proves nothing: the network may have returned
// since the last try.
type outage struct {
	noticed time.Time // zero without an outage
	tries   int       // that TCP had made when the limit was nearly over
	retried time.Time // when a later one was noticed
}

// limitBackoff has TCP try at least eight times within limit, which Linux can from 6.15.
// Before that, a dead peer may take twice as long to notice.
func (s *socket) limitBackoff(limit time.Duration) {
	const tcpRTOMaxMS, shortest, longest = 44, time.Second, 2 * time.Minute
	if interval := max(limit/8, shortest); limit > 0 && interval < longest {
		_ = unix.SetsockoptInt(s.fd, unix.IPPROTO_TCP, tcpRTOMaxMS, int(interval.Milliseconds()))
	}
}

// silentFor reports whether the kernel still has data to deliver, and whether the peer has
// been silent for limit. Silence counts only if a retransmission near the end of limit, or
// after it, has had no answer. A peer whose program is stopped is not silent: its window
// closes, but its kernel answers.
func (s *socket) silentFor(limit time.Duration) (owed, silent bool) {
	info, err := unix.GetsockoptTCPInfo(s.fd, unix.IPPROTO_TCP, unix.TCP_INFO)
	if err != nil {
		return false, false
	}
	return info.Unacked > 0 || info.Notsent_bytes > 0, s.outage.update(info, time.Now(), limit)
}

func (o *outage) update(info *unix.TCPInfo, now time.Time, limit time.Duration) (isFatal bool) {
	tries := int(info.Retransmits) + int(info.Probes)
	quiet, roundTrip := time.Duration(info.Last_ack_recv)*time.Millisecond, time.Duration(info.Rtt)*time.Microsecond
	switch {
	case tries == 0:
		*o = outage{}
	case o.noticed.IsZero() || quiet < now.Sub(o.noticed):
		*o = outage{noticed: now, tries: tries}
	case now.Sub(o.noticed) < limit-limit/10:
		o.tries = tries
	case o.retried.IsZero() && tries != o.tries:
		o.retried = now
	case !o.retried.IsZero():
		return now.Sub(o.retried) > 2*roundTrip
	}
	return false
}
