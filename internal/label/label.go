// Package label lets a layer of the SDK say that a queue pair is its own. QueuePair.Stats,
// Adapter.Connections and package nddebug then show that, without importing the layer.
//
//	label.Set(pair, label.Label{Owner: "transfer", Name: peerName, Note: rail.describe})
//
// The layer's own Stats can return the queue pair's Stats, which has the addresses already.
package label

import (
	"github.com/netdirect-go/netdirect/internal/core/queue"
	"github.com/netdirect-go/netdirect/qp"
)

// A Label must hold no token and none of the program's data. It may hold a peer's text,
// since nddebug escapes and shortens what it shows.
type Label struct {
	// Owner is the name of the package, such as "ndnet".
	Owner string
	// Name says what the queue pair belongs to, such as a peer of several rails. It may be
	// empty. It becomes a label of metrics, so it should seldom change.
	Name string
	// Note, unless nil, returns a few words on what the owner is doing now, such as "a Write
	// waits for the peer to Read". Only nddebug calls it, on any goroutine, with no lock held,
	// and maybe just after the queue pair's Close. It must not wait for the peer.
	Note func() string
}

// Set replaces the label of a queue pair, at any time. The queue pair keeps Note, and all
// that this refers to, from the garbage collector.
func Set(pair *qp.QueuePair, label Label) { (*queue.Pair)(pair).SetLabel(queue.Label(label)) }
