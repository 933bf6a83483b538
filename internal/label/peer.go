package label

import (
	"cmp"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A Peer is another process to which a layer keeps connections. Unlike its queue pairs,
// it is still there while all of them are down.
type Peer struct {
	ID          uint64        // set by [Peers]
	Owner, Name string        // as in a Label
	IsDialler   bool          // this side has dialled, and reconnects
	Down        time.Duration // for how long no rail has been up; 0 if one is
	Rails       []Rail
}

// A Rail is one path to a peer.
type Rail struct {
	Number    int
	Remote    netip.AddrPort
	IsUp      bool
	LastError error
}

var (
	peers      sync.Map // from an ID to its describe
	lastPeerID atomic.Uint64
)

// ListPeer adds a peer to [Peers] until unlist is called. Describe is called like a Label's Note.
func ListPeer(describe func() Peer) (unlist func()) {
	id := lastPeerID.Add(1)
	peers.Store(id, describe)
	return func() { peers.Delete(id) }
}

// Peers describes all that are listed, oldest first.
func Peers() (all []Peer) {
	for id, describe := range peers.Range {
		p := describe.(func() Peer)()
		p.ID = id.(uint64)
		all = append(all, p)
	}
	slices.SortFunc(all, func(a, b Peer) int { return cmp.Compare(a.ID, b.ID) })
	return all
}
