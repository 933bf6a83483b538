package transfer

import (
	"fmt"
	"os"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/samples/internal/cli"
	"github.com/netdirect-go/netdirect/samples/internal/greeting"
)

// The streams extend Microsoft's private data by two bytes: this version, and whether
// the end has --verify. One end does all the checking, and the other must not pass
// off an unchecked run as sound.
const extensionVersion = 3

// An Extension is what the peer has said in those bytes.
type Extension struct {
	Present  bool // false from Microsoft's samples
	Verifies bool
	peer     greeting.Peer
}

// AppendExtension appends this end's extension to Microsoft's private data.
func (r *Run) AppendExtension(data []byte) []byte {
	if r.Verify {
		return append(data, extensionVersion, 1)
	}
	return append(data, extensionVersion, 0)
}

// ParseExtension parses what follows Microsoft's private data, and refuses another version.
func (r *Run) ParseExtension(data []byte, peer greeting.Peer) (Extension, error) {
	if len(data) == 0 || data[0] == 0 { // RoCE pads with zeros
		return Extension{peer: peer}, nil
	}
	err := greeting.CheckVersion(r.program.Name, peer, data[0], extensionVersion)
	return Extension{Present: true, Verifies: len(data) > 1 && data[1] != 0, peer: peer}, err
}

// RequireChecking is for the end that leaves the checking to its peer. With --verify
// it returns an error if the peer checks nothing, and warns if the peer does not say.
func (r *Run) RequireChecking(theirs Extension) error {
	switch {
	case !r.Verify || theirs.Verifies:
	case theirs.Present:
		return cli.Errorf(nd.InvalidParameterMix, "nothing is checked, since the %s does the checking and lacks --verify; give it to both ends", theirs.peer)
	default:
		fmt.Fprintf(os.Stderr, "%s: nothing is checked unless the %s has --verify too, and it does not say\n", r.program.Name, theirs.peer)
	}
	return nil
}
