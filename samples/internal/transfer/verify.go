package transfer

import (
	"fmt"
	"os"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/samples/internal/cli"
)

// In a stream one end does all the checking for --verify. It says whether it does in a
// byte of its private data, so that the other never passes off an unchecked run as sound.
// Zero, as in padding and from Microsoft's samples, says nothing.
const (
	checks byte = iota + 1
	doesNotCheck
)

// CheckingByte returns the byte that says whether this end checks.
func (r *Run) CheckingByte() byte {
	if r.Verify {
		return checks
	}
	return doesNotCheck
}

// SaysChecking reports whether private data, from the peer's CheckingByte on, says that it checks.
func SaysChecking(data []byte) bool { return len(data) > 0 && data[0] == checks }

// RequireChecking returns an error if this end has --verify, and data says that the peer,
// which is the "server" or the "client", checks nothing. It warns if data does not say.
func (r *Run) RequireChecking(peer string, data []byte) error {
	switch {
	case !r.Verify || SaysChecking(data):
	case len(data) > 0 && data[0] == doesNotCheck:
		return cli.Errorf(nd.InvalidParameterMix, "nothing is checked, since the %s does the checking and lacks --verify; give it to both ends", peer)
	default:
		fmt.Fprintf(os.Stderr, "%s: nothing is checked unless the %s has --verify too, and it does not say\n", r.program.Name, peer)
	}
	return nil
}
