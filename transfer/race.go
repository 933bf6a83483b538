package transfer

import (
	"sync"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
)

// The race detector sees a software provider access a segment, but not that the wire orders those
// accesses with calls and messages. So under the detector, calls and messages take the lock of the
// queue pair that makes the accesses. QueuePair.Err does that.

// linksInProcess has the links of all engines by their linkID, and is used only under the detector.
var linksInProcess sync.Map

func (l *link) showToRaceDetector() {
	if cpu.Race {
		linksInProcess.Store(l.id, l)
	}
}

func (l *link) hideFromRaceDetector() {
	if cpu.Race {
		linksInProcess.Delete(l.id)
	}
}

// orderWithOtherEnd orders a call with the accesses that it causes, if the peer is in this process.
func (l *link) orderWithOtherEnd() {
	if cpu.Race {
		if other, ok := linksInProcess.Load(l.peerLink); ok {
			_ = other.(*link).data.pair.Err()
		}
	}
}

// orderWithAccesses orders a message with the peer's Reads and Writes of this side's segments.
func (p *Peer) orderWithAccesses() {
	if cpu.Race {
		for _, l := range p.links {
			_ = l.data.pair.Err()
		}
	}
}
