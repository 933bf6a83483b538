package transfer

import "net/netip"

// PeerStats is a snapshot of a peer.
type PeerStats struct {
	// Rails are those that have been up, in the order in which they were learnt.
	Rails []RailStats
	// Unreached are the peer's other addresses, which are still being tried. LastError tells why each
	// could not be connected.
	Unreached []RailStats
}

// RailStats describes one rail. The counts are of this side's calls, since the peer was made.
type RailStats struct {
	Local, Remote netip.AddrPort
	Provider      string
	State         RailState

	BytesRead, BytesWritten uint64
	Retries                 uint64 // batches of requests that were repeated because this rail failed
	LastError               error  // why it last failed or could not be connected; nil if it never has
}

// A RailState says whether a rail carries calls.
type RailState uint8

// The states of a rail.
const (
	RailDown RailState = iota
	RailUp
)

// String returns "up" or "down".
func (s RailState) String() string {
	if s == RailUp {
		return "up"
	}
	return "down"
}

// Stats returns the state and the counts of each rail. It also works after Close.
func (p *Peer) Stats() (stats PeerStats) {
	if p.isMissing() {
		return stats
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, r := range p.rails {
		s := r.stats
		if r.link != nil {
			s.State = RailUp
		}
		if s.Provider == "" {
			stats.Unreached = append(stats.Unreached, s)
		} else {
			stats.Rails = append(stats.Rails, s)
		}
	}
	return stats
}
