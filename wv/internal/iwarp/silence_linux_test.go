//go:build !ndportable

package iwarp

import (
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// fatalAfter plays an outage against TCP's backoff, from firstTimeout up to longest,
// and returns when the connection would end, or 0.
func fatalAfter(length, limit, firstTimeout, longest time.Duration) time.Duration {
	var o outage
	var info unix.TCPInfo
	start, timeout, nextTry := time.Now(), firstTimeout, firstTimeout
	for now := limit / 20; ; now += limit / 20 {
		for ; nextTry <= now; nextTry += timeout {
			if nextTry >= length {
				return 0
			}
			info.Retransmits++
			timeout = min(2*timeout, longest)
		}
		info.Last_ack_recv = uint32(now.Milliseconds())
		if o.update(&info, start.Add(now), limit) {
			return now
		}
	}
}

func TestOutageIsFatalOnlyNearTheLimitWhateverTheBackoff(t *testing.T) {
	const limit, forEver = 30 * time.Second, time.Hour
	for first := 200 * time.Millisecond; first < time.Second; first += 10 * time.Millisecond {
		for longest, latest := range map[time.Duration]time.Duration{limit / 8: limit * 5 / 4, 2 * time.Minute: limit * 9 / 4} {
			if end := fatalAfter(limit*9/10, limit, first, longest); end != 0 {
				t.Errorf("with timeouts from %v to %v, a short outage is fatal after %v", first, longest, end)
			}
			if end := fatalAfter(forEver, limit, first, longest); end == 0 || end > latest {
				t.Errorf("with timeouts from %v to %v, a dead peer is noticed after %v", first, longest, end)
			}
		}
	}
}
