package transfer

import "time"

const (
	// queueTime is how much work a link keeps in flight beyond what its round trips need. A small
	// call waits about that long behind bulk.
	queueTime                  = 500 * time.Microsecond
	minQueued, maxQueued       = 256 << 10, 4 << 20
	maxWindow                  = 64 << 20
	minBatchSize, maxBatchSize = 64 << 10, 1 << 20
)

// A pace is what a link has shown of its speed, and so how much it may have in flight.
type pace struct {
	rate       float64       // bytes a nanosecond
	roundTrip  time.Duration // the shortest
	window     int           // bytes
	delivered  int           // by all bulk batches so far
	isMeasured bool
	isFresh    bool // measured since the last tick
}

// init takes a new link to be as fast as the peer's others, until it has shown otherwise.
func (p *pace) init(fastest float64) {
	p.rate, p.roundTrip, p.window = max(fastest, 0.1), time.Second, minQueued
}

func (p *pace) noteRoundTrip(took time.Duration) { p.roundTrip = min(p.roundTrip, took) }

// noteBatch learns from a batch that has finished. When it was posted, p.delivered was before.
func (p *pace) noteBatch(size, before int, took time.Duration) {
	p.delivered += size
	p.noteRoundTrip(took)
	rate := float64(p.delivered-before) / float64(max(took, time.Microsecond))
	if p.isMeasured {
		rate = p.rate + (rate-p.rate)/8
	}
	p.rate, p.isMeasured, p.isFresh = rate, true, true
	wanted := min(max(rate*float64(queueTime), minQueued), maxQueued) + 2*rate*float64(p.roundTrip)
	p.window = int(min(wanted, maxWindow, float64(p.window+size)))
}

// tick raises the estimate for a link that gets no work, so that it is measured again.
func (p *pace) tick(fastest float64) {
	if !p.isFresh {
		p.rate = min(1.5*p.rate, fastest)
	}
	p.isFresh = false
}

func (p *pace) batchSize() int { return min(max(p.window/4, minBatchSize), maxBatchSize) &^ 4095 }

func (p *Peer) fastestRate() (rate float64) {
	for _, l := range p.links {
		rate = max(rate, l.pace.rate)
	}
	return rate
}

// timeFor estimates in nanoseconds when l would have moved size more bytes.
func (l *link) timeFor(size int) float64 {
	return float64(l.pace.roundTrip) + float64(l.bytesInFlight()+size)/l.pace.rate
}

func (l *link) bytesInFlight() int { return l.lanes[smallLane].bytes + l.lanes[bulkLane].bytes }

// onlyLinkFor returns the link that should take all of a queued call, or nil if several should share it.
func (p *Peer) onlyLinkFor(c *call) (best *link) {
	if c.queue == nil || len(p.links) > 1 && c.unposted > minBatchSize {
		return nil
	}
	for _, l := range p.links {
		if best == nil || l.timeFor(c.unposted) < best.timeFor(c.unposted) {
			best = l
		}
	}
	return best
}

// isTooSlowFor reports whether a faster link would move all that is queued before l had moved
// one batch of c. The end of a call then does not wait for the slowest rail.
func (l *link) isTooSlowFor(c *call) bool {
	for _, other := range l.peer.links {
		if other.pace.rate > 2*l.pace.rate && other.grants[c.remote.id].isUsable() &&
			other.timeFor(c.queue.bytes) < l.timeFor(min(c.unposted, l.pace.batchSize())) {
			return true
		}
	}
	return false
}
