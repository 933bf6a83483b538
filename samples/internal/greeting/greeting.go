// Package greeting checks that both ends of a sample speak one version of its protocol.
package greeting

import (
	"bytes"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/samples/internal/cli"
)

// A Peer is the other end's role.
type Peer string

// The roles.
const (
	Client Peer = "client"
	Server Peer = "server"
)

// Cut returns what follows the greeting in a peer's private data. A greeting is the
// program's name and one more byte, whose low four bits are the version.
func Cut(data []byte, ours string, peer Peer) (rest []byte, err error) {
	const versionBits = 0x0f
	program, version := ours[:len(ours)-1], ours[len(ours)-1]
	rest, ok := bytes.CutPrefix(data, []byte(program))
	if !ok || len(rest) == 0 {
		return nil, cli.Errorf(nd.ConnectionRefused, "the %s is not %s; check the address and the port", peer, program)
	}
	return rest[1:], CheckVersion(program, peer, rest[0]&versionBits, version&versionBits)
}

// CheckVersion returns an error if two versions differ. Its text names the ends by their
// roles, so a server can pass it on in a rejection.
func CheckVersion(program string, peer Peer, theirs, ours byte) error {
	if theirs == ours {
		return nil
	}
	client, server := theirs, ours
	if peer == Server {
		client, server = ours, theirs
	}
	return cli.Errorf(nd.ConnectionRefused, "the client speaks version %d of %s's protocol, and the server version %d; run the same release at both ends",
		client, program, server)
}
